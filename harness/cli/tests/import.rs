mod support;

use serde_json::{Value, json};
use support::onnx::*;
use support::{Folder, assert_has};

const IMPORT: [&str; 5] = ["import", "onnx", "tests", "--root", "suite"];

fn quantize(y: [i32; 3]) -> NodeTest {
    let inputs = [
        floats(&[3], &[1.0, 3.0, 300.0]),
        floats(&[], &[2.0]),
        ints(INT8, &[], &[-3]),
    ];
    NodeTest::new("QuantizeLinear", &inputs, &[ints(INT8, &[3], &y)])
}

fn agreeing() -> NodeTest {
    quantize([-3, -1, 127])
}

fn folder_with(test: &NodeTest) -> Folder {
    let folder = Folder::empty();
    test.write(&folder, "test_one");
    folder
}

/// What the reference makes of the imported case.
#[track_caller]
fn outputs(test: &NodeTest) -> Value {
    let folder = folder_with(test);
    assert_eq!(folder.json(0, &IMPORT)["skipped"], json!([]));
    folder.json(0, &["eval", "suite/cases/onnx/test_one.toml"])["cases"][0]["outputs"].take()
}

#[test]
fn a_case_has_its_source_and_pinned_outputs_and_can_be_blessed() {
    let folder = folder_with(&agreeing());
    folder.driftcheck(0, &["import", "onnx", "tests/test_one", "--root", "suite"]);
    let case = folder.read("suite/cases/onnx/test_one.toml");
    assert_has(
        &case,
        "source = \"ONNX node test test_one (QuantizeLinear)\"",
    );
    assert_has(
        &case,
        "outputs.y = { dtype = \"i8\", shape = [3], data = [-3, -1, 127] }",
    );
    assert_eq!(
        folder.json(0, &["bless", "onnx/", "--root", "suite"])["cases"],
        1
    );
}

#[test]
fn a_float_test_need_only_be_within_onnxs_tolerance() {
    let softmax = |y: f32| {
        NodeTest::new(
            "Softmax",
            &[floats(&[2, 1], &[3.0, 3.0])],
            &[floats(&[2, 1], &[0.5, y])],
        )
        .with("axis", 0)
    };
    assert_eq!(
        outputs(&softmax(0.5004))["y"],
        json!({ "dtype": "f32", "shape": [1, 2], "data": [0.5, 0.5] })
    );
    assert_has(
        &folder_with(&softmax(0.501)).driftcheck(1, &IMPORT).stdout,
        "0 imported, 0 skipped, 1 failed",
    );
}

#[test]
fn each_data_set_is_a_case() {
    let folder = folder_with(&agreeing());
    agreeing().write(&folder, "other");
    std::fs::rename(
        folder.path("tests/other/test_data_set_0"),
        folder.path("tests/test_one/test_data_set_1"),
    )
    .unwrap();
    std::fs::remove_dir_all(folder.path("tests/other")).unwrap();
    folder.driftcheck(0, &IMPORT);
    assert_eq!(
        folder.json(0, &["eval", "suite/cases/onnx/test_one.toml"])["cases"][1]["name"],
        "set_1"
    );
}

#[test]
fn quantize_takes_defaults_initializers_blocks_and_packed_types() {
    let (x, scales) = (
        floats(&[1, 3], &[-4.0, 8.0, 12.0]),
        floats(&[3], &[1.0, 2.0, 4.0]),
    );
    let per_axis = NodeTest::new(
        "QuantizeLinear",
        &[x.clone(), scales],
        &[raw(UINT8, &[1, 3], &[0, 4, 3])],
    );
    assert_eq!(
        outputs(&NodeTest {
            constants: 1,
            ..per_axis
        })["y"]["data"],
        json!([0, 4, 3])
    );

    let blocked = NodeTest::new(
        "QuantizeLinear",
        &[x, floats(&[1, 2], &[2.0, 4.0])],
        &[raw(INT4, &[1, 3], &[0x4e, 3])],
    );
    let blocked = blocked
        .with("axis", -1)
        .with("block_size", 2)
        .with("output_dtype", INT4.into());
    assert_eq!(
        outputs(&blocked)["y"],
        json!({ "dtype": "i4", "shape": [1, 3], "data": [-2, 4, 3] })
    );
}

#[test]
fn dequantize_takes_fp8_and_widens_f16() {
    let inputs = [
        ints(FLOAT8E4M3FN, &[2], &[0x38, 0xc0]),
        ints(FLOAT16, &[], &[0x4000]),
    ];
    let test = NodeTest::new(
        "DequantizeLinear",
        &inputs,
        &[ints(FLOAT16, &[2], &[0x4000, 0xc400])],
    );
    assert_eq!(
        outputs(&test.with("axis", 0))["y"],
        json!({ "dtype": "f32", "shape": [2], "data": [2.0, -4.0] })
    );
}

#[test]
fn dynamic_quantize_pins_all_three_outputs() {
    let pinned = [
        raw(UINT8, &[2], &[0, 255]),
        floats(&[], &[2.0]),
        raw(UINT8, &[], &[5]),
    ];
    let given = outputs(&NodeTest::new(
        "DynamicQuantizeLinear",
        &[floats(&[2], &[-10.0, 500.0])],
        &pinned,
    ));
    assert_eq!(
        [&given["scale"]["data"], &given["zero_point"]["data"]],
        [&json!([2.0]), &json!([5])]
    );
}

#[test]
fn matmul_takes_a_scale_for_each_column() {
    let a = [
        raw(UINT8, &[1, 2], &[3, 5]),
        floats(&[1], &[1.0]),
        raw(UINT8, &[1], &[1]),
    ];
    let b = [
        ints(INT8, &[2, 2], &[1, 2, 3, -4]),
        floats(&[2], &[1.0, 2.0]),
        ints(INT8, &[2], &[0, 0]),
    ];
    let inputs = [
        &a[..],
        &b,
        &[floats(&[1], &[2.0]), raw(UINT8, &[1], &[100])],
    ]
    .concat();
    let test = NodeTest::new("QLinearMatMul", &inputs, &[raw(UINT8, &[1, 2], &[107, 88])]);
    assert_eq!(outputs(&test)["y"]["data"], json!([107, 88]));
}

fn with_input(position: usize, tensor: Vec<u8>) -> NodeTest {
    let mut test = agreeing();
    test.inputs[position] = tensor;
    test
}

#[test]
fn each_skipped_test_is_listed_with_its_reason() {
    // 3 × (1 + 2^-10) lies halfway between two f16s.
    let narrow = [raw(UINT8, &[1], &[3]), ints(FLOAT16, &[], &[0x3c01])];
    let external = [floats(&[3], &[]), vec![14 << 3, 1]].concat();
    let skipped = [
        (
            NodeTest {
                op: "Relu",
                ..agreeing()
            },
            "Relu is not one of",
        ),
        (
            NodeTest {
                domain: "custom",
                ..agreeing()
            },
            "the domain custom",
        ),
        (
            NodeTest {
                further_nodes: 1,
                ..agreeing()
            },
            "2 nodes",
        ),
        (agreeing().with("dither", 1), "`dither`"),
        (
            quantize([-3, -2, 127]).with("precision", DOUBLE.into()),
            "`precision` is double",
        ),
        (
            agreeing().with("precision", INT8.into()),
            "`precision` is int8",
        ),
        (with_input(2, raw(FLOAT4E2M1, &[], &[0])), "float4e2m1"),
        (with_input(2, raw(99, &[], &[0])), "data type 99"),
        (
            with_input(2, raw(FLOAT8E4M3FN, &[], &[0])).with("saturate", 0),
            "`saturate` off",
        ),
        (with_input(1, floats(&[], &[0.0])), "positive and finite"),
        (
            with_input(0, floats(&[1 << 40, 1 << 40], &[])),
            "over the limit",
        ),
        (with_input(0, vec![0; (32 << 20) + 1]), "32 MiB"),
        (with_input(0, external), "in another file"),
        (
            NodeTest::new(
                "DequantizeLinear",
                &narrow,
                &[ints(FLOAT16, &[1], &[0x4202])],
            ),
            "computes in 16-bit floats",
        ),
    ];
    let folder = folder_with(&agreeing());
    for (number, (test, _)) in skipped.iter().enumerate() {
        test.write(&folder, &format!("skip_{number}"));
    }
    let printed = folder.driftcheck(0, &IMPORT).stdout;
    for (number, (_, reason)) in skipped.iter().enumerate() {
        let line = printed
            .lines()
            .find(|line| line.starts_with(&format!("skipped  skip_{number}:")));
        assert_has(line.unwrap_or_default(), reason);
    }
    assert_has(&printed, "1 imported, 14 skipped, 0 failed");
}

#[test]
fn a_test_that_disagrees_fails_and_is_not_written() {
    let folder = folder_with(&agreeing());
    quantize([-2, -1, 127]).write(&folder, "a_rounds");
    quantize([-3, -1, -109]).write(&folder, "b_wraps");
    NodeTest {
        outputs: vec![raw(INT8, &[1], &[0])],
        ..agreeing()
    }
    .write(&folder, "c_shape");
    let told = folder.json(1, &IMPORT);
    let failed = &told["failed"];
    assert_eq!(
        failed[0]["reason"],
        "the case pins y[0] = -2, but the reference gives -3 (1 of 3 differ)"
    );
    assert_has(
        told["skipped"][0]["reason"].as_str().unwrap(),
        "wrap around",
    );
    assert_has(failed[1]["reason"].as_str().unwrap(), "shape [1]");
    assert_eq!(
        folder.path("suite/cases/onnx").read_dir().unwrap().count(),
        1
    );
}

#[test]
fn every_unreadable_test_is_named_and_nothing_is_written() {
    let folder = folder_with(&agreeing());
    for name in ["cut", "empty", "lost", "no_data"] {
        agreeing().write(&folder, name);
    }
    folder.write(
        "tests/cut/model.onnx",
        &std::fs::read(folder.path("tests/cut/model.onnx")).unwrap()[..20],
    );
    folder.write("tests/empty/model.onnx", "");
    std::fs::remove_file(folder.path("tests/lost/test_data_set_0/output_0.pb")).unwrap();
    std::fs::remove_dir_all(folder.path("tests/no_data/test_data_set_0")).unwrap();
    with_input(0, floats(&[3], &[1.0])).write(&folder, "short");
    with_input(2, raw(INT4, &[3], &[0])).write(&folder, "short_packed");
    with_input(0, floats(&[-3], &[])).write(&folder, "negative");
    with_input(0, Vec::new()).write(&folder, "untyped");
    NodeTest {
        inputs: vec![floats(&[], &[1.0])],
        ..agreeing()
    }
    .write(&folder, "no_scale");

    let complaints = folder.driftcheck(2, &IMPORT).stderr;
    for cause in [
        "cut/model.onnx: this is truncated",
        "empty/model.onnx: this model has no graph",
        "lost/test_data_set_0/output_0.pb",
        "no_data: there is no test_data_set_0",
        "has 4 bytes, but f32 [3] needs 12",
        "has 1 bytes, but i4 [3] needs 2",
        "has the shape [-3]",
        "has no type",
        "an operand of QuantizeLinear has no value",
    ] {
        assert_has(&complaints, cause);
    }
    assert!(!folder.path("suite").exists());
}

#[test]
fn finding_nothing_is_an_error() {
    let folder = Folder::empty();
    assert_has(&folder.driftcheck(2, &IMPORT).stderr, "tests:");
    folder.write("tests/README.md", "");
    assert_has(
        &folder.driftcheck(2, &IMPORT).stderr,
        "there is no model.onnx",
    );
}

#[test]
fn importing_again_changes_nothing_and_an_edited_case_is_kept() {
    let folder = folder_with(&agreeing());
    folder.driftcheck(0, &IMPORT);
    let first = folder.files();
    folder.driftcheck(0, &IMPORT);
    assert_eq!(folder.files(), first);

    folder.edit("suite/cases/onnx/test_one.toml", "set_0", "mine");
    agreeing().write(&folder, "test_new");
    let edited = folder.files();
    assert_has(
        &folder.driftcheck(2, &IMPORT).stderr,
        "cases/onnx/test_one.toml: this differs",
    );
    assert_eq!(folder.files(), edited);
}

#[test]
fn any_name_gives_a_plain_file_under_cases() {
    let folder = Folder::empty();
    agreeing().write(&folder, "..\\..::é \"x\"");
    assert_eq!(
        folder.json(0, &IMPORT)["imported"][0]["file"],
        "cases/onnx/_______é__x_.toml"
    );
    assert_eq!(folder.json(0, &["bless", "--root", "suite"])["cases"], 1);

    agreeing().write(&folder, "_______é__x_");
    assert_has(&folder.driftcheck(2, &IMPORT).stderr, "need this name");
}
