//! `x / sqrt(mean(x * x) + epsilon)` along the last axis, rounded once.

use crate::op::Op;
use crate::op::norm::{self, Centre};

pub static OP: Op = Op {
    name: "rms_norm",
    summary: "Each row over the root of its mean square, rounded once.",
    inputs: &["x"],
    optional_inputs: norm::OPTIONAL_INPUTS,
    params: norm::PARAMS,
    elementwise: false,
    build: |args| norm::build(args, Centre::Zero),
};
