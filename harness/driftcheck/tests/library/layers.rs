//! What the layers send to kernels, and what they refuse.

use driftcheck::internals::kernel::Request;

use crate::{assert_has, case, cases};

const CODES: &str = "inputs.x = { dtype = 'i8', shape = [1, 4, 5, 2], generate = 'uniform', scale = 0.5 }
inputs.weights = { dtype = 'i8', shape = [2, 3, 2, 2], generate = 'uniform', scale = [0.25, 0.375], axis = 0 }
inputs.bias = { dtype = 'i32', data = [1, 2] }
params.output = { dtype = 'i8', scale = 0.25, zero_point = -3 }
";
const IMAGE: &str = "inputs.x = { dtype = 'f32', shape = [1, 4, 5, 2], generate = 'normal' }\n";

fn toml(op: &str, keys: &str) -> String {
    format!("[[case]]\nname = 'a'\nop = '{op}'\n{keys}")
}

fn floats(shapes: &[(&str, &str)]) -> String {
    let input = |(name, shape): &(&str, &str)| {
        format!("inputs.{name} = {{ dtype = 'f32', shape = {shape}, generate = 'normal' }}\n")
    };
    shapes.iter().map(input).collect()
}

#[test]
fn a_kernel_gets_the_multipliers_clamp_and_padding_that_a_case_implies() {
    let keys = format!("{CODES}params.padding = 'same'\nparams.activation = 'relu6'");
    let request = Request::new(&case(&toml("conv2d", &keys)), "mine");
    let sent = |key: &str| {
        request
            .params
            .iter()
            .find(|(known, _)| known == key)
            .unwrap()
            .1
            .join(" ")
    };
    assert_eq!(sent("multiplier"), "1073741824 1610612736");
    assert_eq!(sent("shift"), "0 0");
    assert_eq!(sent("clamp"), "-3 21");
    assert_eq!(sent("pads"), "1 0 1 1");
    assert_eq!(request.extras, [["activation", "clamp"]]);
    assert!(case(&toml("conv2d", CODES)).extras.is_empty());
}

#[test]
fn multipliers_give_what_their_scales_give() {
    let given = CODES
        .replace(", scale = 0.5", "")
        .replace(", scale = [0.25, 0.375], axis = 0", "")
        .replace("scale = 0.25, ", "")
        + "params.multiplier = [1073741824, 1610612736]\nparams.shift = [-8, -8]";
    let scaled = CODES.replace("scale = 0.25, ", "scale = 64, ");
    let [given, scaled] =
        [given, scaled].map(|keys| case(&toml("conv2d", &keys)).own_answer().unwrap());
    assert!(given.equals(&scaled));
}

#[test]
fn a_bad_shape_or_parameter_is_named_with_its_line() {
    let conv = |more: &str| ("conv2d", format!("{CODES}{more}"));
    let on_image = |op, more: &str| (op, format!("{IMAGE}{more}"));
    let heads = [
        ("q", "[1, 3, 2, 4]"),
        ("k", "[1, 1, 5, 4]"),
        ("v", "[1, 1, 5, 4]"),
    ];
    let nbits = floats(&[("a", "[1, 2]"), ("block_scales", "[1, 1]")])
        + "inputs.b = { dtype = 'u4', data = [[1, 9]] }\n";
    let codes = "inputs.x = { dtype = 'i8', shape = [600], generate = 'uniform', range = [1, 1], scale = 1 }\n";
    for ((op, keys), cause) in [
        (conv("params.activation = 'relu'\nparams.clamp = [0, 1]"), "not both"),
        (conv("params.clamp = [5, 1]"), "the lower first"),
        (conv("params.clamp = [0, 200]"), "from -128 to 127"),
        (conv("params.padding = 'same'\nparams.pads = [0, 0, 0, 0]"), "not both"),
        (conv("params.pads = [1, 1]"), "a list of 4"),
        (conv("params.groups = 2"), "the depth of a group, 1"),
        (conv("params.multiplier = 1\nparams.shift = 0"), "must have no `scale`"),
        (("conv2d", CODES.replace("scale = 0.5", "zero_point = 1")), "needs a `scale` beside it"),
        (("depthwise_conv2d", CODES.to_string()), "on axis 3"),
        (("requantize", "inputs.x = { dtype = 'i8', data = [1] }\nparams = { multiplier = [1, 2], shift = 0, output.dtype = 'i8' }".into()), "a list of 1"),
        (("requantize", "inputs.x = { dtype = 'i8', data = [1] }\nparams = { multiplier = 1, shift = 0, activation = 'relu', output.dtype = 'i8' }".into()), "give its codes as `clamp`"),
        (on_image("max_pool", "params.filter = [9, 1]"), "as large as"),
        (on_image("max_pool", "params.filter = [65536, 65536]"), "over the limit"),
        (on_image("average_pool", "params = { filter = [1, 1], pads = [1, 0, 0, 0] }"), "wholly in the padding"),
        (on_image("argmax", "params.axis = 4"), "from -4 to 3"),
        (on_image("resize", "params.size = [65536, 65536]"), "over the limit"),
        (on_image("resize", "params = { size = [2, 2], factors = [0, 1] }"), "from 0.0001"),
        (on_image("softmax", "params.beta = 2"), "only for codes"),
        (("softmax", codes.to_string()), "total more than"),
        (("softmax", format!("{codes}params.output = {{ dtype = 'i8', scale = 1 }}")), "the scale 0.00390625"),
        (on_image("layer_norm", &floats(&[("weights", "[3]")])), "each place in a row, [2]"),
        (on_image("rope", &floats(&[("cos", "[5, 2]"), ("sin", "[5, 2]")])), "1 to 1 pairs"),
        (("multiply", floats(&[("a", "[2]"), ("b", "[3]")])), "broadcasts with [2]"),
        (("matmul", floats(&[("a", "[2, 1, 3]"), ("b", "[3, 3, 1]")])), "batches that broadcast"),
        (("attention", floats(&heads).replace("[1, 1, 5", "[1, 2, 5")), "divide the 3"),
        (("attention", floats(&heads) + &floats(&[("mask", "[4]")])), "broadcasts to [1, 3, 2, 5]"),
        (("matmul_nbits", format!("{nbits}params.block_size = 1")), "each block"),
        (("matmul_nbits", format!("{nbits}params.bits = 2")), "does not cover"),
    ] {
        let error = cases(&toml(op, &keys)).err().unwrap_or_else(|| panic!("{op} took {keys}"));
        assert_has(&error.to_string(), &["cases/a.toml:", cause]);
    }
}

#[test]
fn a_pin_may_be_near_and_the_golden_stays_exact() {
    let pinned = |y: &str| {
        let keys = format!(
            "inputs.x = {{ dtype = 'f32', data = [-2] }}\noutputs.y = {{ dtype = 'f32', data = [{y}] }}\noutputs_within.rel = 1e-3"
        );
        let case = case(&toml("abs", &keys));
        let golden = case.own_answer().unwrap();
        assert_eq!(golden.tensors()[0].value(0), 2.0);
        case.check_pins(&golden, "the reference").is_ok()
    };
    assert_eq!(["2.001", "2.003", "inf"].map(pinned), [true, false, false]);
}
