//! Definitions that were corrected after a release, and the goldens that they move.

use driftcheck::internals::suite::golden::{self, Goldens, Stored};

use crate::{Folder, assert_has, case, set};

/// The multiplier is 0.08355454…, and the codes of `x` are chosen to part the three ways of rescaling.
fn layer(op: &str, bias: &str) -> String {
    let (x_shape, weights_shape) = match op {
        "conv2d" => ("[1, 1, 3, 1]", "[1, 1, 1, 1]"),
        _ => ("[3, 1]", "[1, 1]"),
    };
    format!(
        "[[case]]\nname = 'a'\nop = '{op}'\nparams.output = {{ dtype = 'i16', scale = 0.00011 }}\n\
         inputs.x = {{ dtype = 'i16', shape = {x_shape}, data = [20015, -29999, 1234], scale = 0.00013 }}\n\
         inputs.weights = {{ dtype = 'i8', shape = {weights_shape}, data = [10], scale = 0.0707 }}\n\
         inputs.bias = {{ dtype = '{bias}', data = [0] }}\n"
    )
}

fn mxfp4(peak: &str) -> String {
    format!(
        "[[case]]\nname = 'a'\nop = 'block_quantize'\nparams.format = 'mxfp4'\n\
         inputs.x = {{ dtype = 'f32', data = [{peak}{}] }}\n",
        ", 1".repeat(31)
    )
}

fn answer(toml: &str) -> Vec<f64> {
    case(toml).own_answer().unwrap().tensors()[0]
        .values()
        .collect()
}

#[test]
fn an_i64_bias_is_rescaled_in_each_ops_own_way() {
    assert_eq!(answer(&layer("conv2d", "i32")), [16724.0, -25066.0, 1031.0]);
    assert_eq!(answer(&layer("conv2d", "i64")), [16723.0, -25065.0, 1031.0]);
    assert_eq!(
        answer(&layer("fully_connected", "i32")),
        [16724.0, -25066.0, 1031.0]
    );
    assert_eq!(
        answer(&layer("fully_connected", "i64")),
        [16723.0, -25066.0, 1031.0]
    );
}

#[test]
fn the_exponent_of_mxfp4_is_that_of_a_rounded_logarithm() {
    for (peak, byte) in [
        ("8", 128.0),
        ("7.9999995", 128.0),
        ("7.999999", 127.0),
        ("-1048575.5", 145.0),
        ("3.4028235e38", 253.0),
    ] {
        assert_eq!(answer(&mxfp4(peak))[0], byte, "{peak}");
    }
    // An f32 near 0 has the digits to tell this logarithm from a whole number.
    let small = mxfp4("0.99999994").replace(", 1", ", 0");
    assert_eq!(answer(&small)[0], 124.0);
}

#[test]
fn a_golden_of_an_earlier_definition_says_why_it_moved_and_no_other_does() {
    for (toml, earlier, why) in [
        (
            layer("conv2d", "i64"),
            "double_rounding",
            "multiplier to 16 bits",
        ),
        (layer("fully_connected", "i64"), "double_rounding", "in f64"),
        (mxfp4("7.9999995"), "exact_exponent", "logarithm"),
    ] {
        let blessed_as = |behaviour: &str| {
            let case = case(&toml);
            let stored = Stored::new(&case, &case.compute(&set(&[behaviour])).unwrap());
            let text = golden::to_toml(&Goldens::from([("a".to_string(), stored)]));
            let folder = Folder::with(&[("cases/a.toml", &toml), ("golden/a.toml", &text)]);
            let problem = folder.load().unwrap().cases[0]
                .golden()
                .unwrap_err()
                .to_string();
            (problem, folder.bless()[0].to_string())
        };
        let (problem, change) = blessed_as(earlier);
        assert_has(
            &problem,
            &["corrected", why, earlier, "driftcheck bless --exact a::a"],
        );
        assert_has(&change, &["changed", "corrected", why]);

        let (problem, change) = blessed_as("shifted(by=1, fill=zero)");
        assert!(!(problem + &change).contains("corrected"));
    }
}
