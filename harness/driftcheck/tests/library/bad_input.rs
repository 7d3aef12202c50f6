use crate::{Folder, QUANTIZE, assert_has, cases};

const MEAN: &str = r#"[[case]]
name = "m"
op = "reduce_mean"
params.axes = [0]
inputs.x = { dtype = "f32", shape = [2, 2], data = [1, 2, 3, 4] }
"#;

/// Each row changes `base`, and gives the line and the words that the error must have.
#[track_caller]
fn refused(base: &str, rows: &[(&str, &str, usize, &str)]) {
    for (from, to, line, cause) in rows {
        assert!(base.contains(from), "{from}");
        let error = cases(&base.replacen(from, to, 1))
            .err()
            .unwrap_or_else(|| panic!("{to} was accepted"));
        assert_has(
            &error.to_string(),
            &[&format!("cases/a.toml:{line}:"), cause],
        );
    }
}

#[test]
fn typos_get_the_nearest_name() {
    refused(
        QUANTIZE,
        &[
            ("\"quantize\"", "\"quantise\"", 3, "did you mean `quantize`"),
            ("zero_point", "zeropoint", 4, "did you mean `zero_point`"),
            ("\"i8\"", "\"int8\"", 4, "did you mean `i8`"),
            ("inputs.x", "input.x", 5, "did you mean `inputs`"),
            ("[[case]]", "[[cases]]", 1, "did you mean `case`"),
            (
                "data = [0.25, 0.75, -0.25, inf]",
                "shape = [4], generate = \"tie\"",
                5,
                "did you mean `ties`",
            ),
        ],
    );
}

#[test]
fn values_must_fit() {
    refused(
        QUANTIZE,
        &[
            ("0.5", "0", 4, "positive and finite"),
            ("0.5", "-0.5", 4, "positive and finite"),
            ("0.5", "nan", 4, "positive and finite"),
            ("0.5", "1e-60", 4, "positive and finite"),
            ("0.5", "[0.5, 1]", 4, "has length 2, but needs 1"),
            (
                "0.5,",
                "[1, 2, 3], axis = 0,",
                4,
                "has length 3, but needs 4",
            ),
            (
                "0.5,",
                "[1, 2, 3], axis = 0, block_size = 2,",
                4,
                "but needs 2",
            ),
            ("0.5,", "0.5, axis = 1,", 4, "from -1 to 0"),
            ("= 3", "= 128", 4, "from -128 to 127"),
            ("0.75", "1e39", 5, "overflows f32"),
            ("0.75", "true", 5, "must be a number"),
            (
                "data",
                "shape = [5], data",
                5,
                "has 4 elements, but shape [5] needs 5",
            ),
            ("data", "shape = [-4], data", 5, "none negative"),
            (
                "[0.25, 0.75, -0.25, inf]",
                "[[1, 2], [3]]",
                5,
                "a list of 2 here",
            ),
            ("\"f32\"", "\"f64\"", 5, "it takes f32"),
            ("data", "generate = \"ramp\", data", 5, "only one of"),
            ("data", "seed = 1, data", 5, "needs `generate`"),
            ("\"ties\"", "\"a::b\"", 2, "no `::`"),
            (
                "inf] }",
                "inf] }\noutputs.y = { dtype = \"u8\", data = [1, 2, 3, 4] }",
                6,
                "the op gives i8",
            ),
        ],
    );
    refused(
        MEAN,
        &[
            ("[0]", "[2]", 4, "from -2 to 1"),
            ("[0]", "[1, -1]", 4, "axis 1 is repeated"),
            ("[0]", "[]", 4, "at least one axis"),
            (
                "\"reduce_mean\"",
                "\"custom.mean\"",
                1,
                "must state its `outputs`",
            ),
        ],
    );
}

#[test]
fn an_input_that_the_op_does_not_cover_is_named() {
    let toml = "[[case]]\n\
                name = 'a'\n\
                op = 'fake_quant'\n\
                params = { min = -1, max = 1 }\n\
                inputs.x = { dtype = 'f32', data = [1, 2] }";
    refused(
        toml,
        &[
            (
                "2]",
                "nan]",
                5,
                "element 1 is nan, which fake_quant does not cover",
            ),
            ("-1", "2", 4, "must be below"),
        ],
    );
}

#[test]
fn broken_files_say_where() {
    refused(
        QUANTIZE,
        &[
            ("op =", "<<<<<<< HEAD\nop =", 3, "merge conflict"),
            ("inf] }\n", "inf", 5, ""),
            (
                "inf] }\n",
                &format!("inf] }}\n{QUANTIZE}"),
                7,
                "duplicate case name `ties`",
            ),
            (
                "op =",
                "vary.n = [1, 2]\nop =",
                3,
                "variants are all the same",
            ),
            (
                "= 3 }",
                "= \"$zero\" }\nvary.zeros = [1]",
                4,
                "did you mean `zeros`",
            ),
        ],
    );
}

#[test]
fn limits_are_met_before_anything_is_allocated() {
    let generated = |shape: &str| format!("shape = {shape}, generate = 'ramp'");
    let data = "data = [0.25, 0.75, -0.25, inf]";
    let many = format!("{:?}", Vec::from_iter(0..101));
    refused(
        QUANTIZE,
        &[
            (
                data,
                &generated("[65536, 65536]"),
                5,
                "limit of 67108864 elements",
            ),
            (
                data,
                &generated("[4294967297]"),
                5,
                "limit of 67108864 elements",
            ),
            (data, &generated("[1, 1, 1, 1, 1, 1, 1, 1, 1]"), 5, "rank 9"),
            (
                data,
                &format!("data = {}1{}", "[".repeat(5000), "]".repeat(5000)),
                5,
                "",
            ),
            (
                "data = [0.25, 0.75, -0.25, inf] }",
                &format!("data = ['$a', '$b'] }}\nvary = {{ a = {many}, b = {many} }}"),
                6,
                "10000 variants",
            ),
            (
                "data = [0.25, 0.75, -0.25, inf] }",
                &format!(
                    "{}, seed = '$a' }}\nvary.a = {many}",
                    generated("[67108864]")
                ),
                1,
                "cases hold more",
            ),
        ],
    );
    let square = "{ dtype = 'i8', scale = 1, shape = [4096, 4096], generate = 'ramp' }";
    let matmul = format!(
        "[[case]]\n\
         name = 'a'\n\
         op = 'qlinear_matmul'\n\
         params.output = {{ dtype = 'i8', scale = 1 }}\n\
         inputs = {{ a = {square}, b = {square} }}"
    );
    refused(&matmul, &[("'a'", "'b'", 1, "products")]);

    let folder = Folder::with(&[("cases/a.toml", "")]);
    std::fs::File::create(folder.0.path().join("cases/a.toml"))
        .unwrap()
        .set_len(33 << 20)
        .unwrap();
    assert_has(&folder.error(), &["cases/a.toml: over the limit of 32 MiB"]);
}

#[test]
fn profiles_are_checked() {
    for (text, line, cause) in [
        ("[[tolerance]]\nsteps = 1", 2, "`reason` is missing"),
        ("[[tolerance]]\nreason = ' '", 3, "some words"),
        ("[[tolerance]]\nabs = -1\nreason = 'r'", 3, "not negative"),
        ("[[tolerance]]\nrel = nan\nreason = 'r'", 3, "not negative"),
        (
            "[[tolerance]]\nsteps = 1.5\nreason = 'r'",
            3,
            "whole number",
        ),
        (
            "[[tolerance]]\nmax_bias = 1\nreason = 'r'",
            3,
            "only narrows",
        ),
        (
            "[[tolerance]]\nbehaves_as = ['trunkate']\nreason = 'r'",
            3,
            "did you mean `truncate`",
        ),
        (
            "[[tolerance]]\nbehaves_as = ['floor', 'truncate']\nreason = 'r'",
            3,
            "exclude each other",
        ),
        (
            "[[tolerance]]\nop = 'divid'\nreason = 'r'",
            3,
            "did you mean `divide`",
        ),
        (
            "[[tolerance]]\nprecision = 16\nkernel = '*'\nreason = 'r'",
            3,
            "must name its `kernel`",
        ),
        ("[[driver]]\ncommand = []", 3, "a program"),
        ("[[skip]]\nreason = 'r'", 2, "needs `cases` or `op`"),
        ("extends = 'p'", 2, "cycle: p -> p"),
        ("extends = 'q'", 2, "unknown profile `q`"),
    ] {
        let folder = Folder::with(&[
            ("cases/a.toml", QUANTIZE),
            ("arch-configs/p.toml", &format!("target = 't'\n{text}")),
        ]);
        assert_has(
            &folder.error(),
            &[&format!("arch-configs/p.toml:{line}:"), cause],
        );
    }
    assert_has(
        &Folder::with(&[("cases/a.toml", QUANTIZE), ("arch-configs/p.toml", "")]).error(),
        &["`target` is missing"],
    );
}

#[test]
fn every_bad_file_is_reported_at_once() {
    let files = [
        "cases/a.toml",
        "cases/deep/b.toml",
        "golden/a.toml",
        "arch-configs/p.toml",
        "driftcheck.toml",
    ];
    assert_has(
        &Folder::with(&files.map(|file| (file, "what = 1"))).error(),
        &files,
    );
}

#[test]
fn a_suite_with_no_cases_is_an_error() {
    assert_has(
        &Folder::with(&[("cases/a.toml", "# later")]).error(),
        &["no cases"],
    );
}
