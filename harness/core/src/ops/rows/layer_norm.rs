//! `rms_norm` of `x - mean(x)` along the last axis, rounded once.

use crate::op::Op;
use crate::op::norm::{self, Centre};

pub static OP: Op = Op {
    name: "layer_norm",
    summary: "Each row less its mean, over its standard deviation, rounded once.",
    inputs: &["x"],
    optional_inputs: norm::OPTIONAL_INPUTS,
    params: norm::PARAMS,
    elementwise: false,
    build: |args| norm::build(args, Centre::Mean),
};
