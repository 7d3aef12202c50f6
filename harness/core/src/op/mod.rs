//! What an op is, and the machinery that several ops share. The ops themselves are in `ops`.

mod args;
mod block_args;
pub mod broadcast;
mod cached;
pub mod clamp;
pub(crate) mod convolution;
mod declaration;
pub mod function;
mod grid;
pub mod law;
pub(crate) mod layer;
pub mod leeway;
pub(crate) mod multipliers;
pub(crate) mod norm;
pub(crate) mod operand_pair;
mod param;
pub(crate) mod pointwise;
mod reference;
pub(crate) mod rows;
pub(crate) mod summation;
mod unrounded;
pub(crate) mod window;

pub use args::{Args, BYTES, Extra, UP_TO_16_BITS};
pub use cached::in_runs;
pub use declaration::{Built, Op};
pub use grid::Grid;
pub use param::{Param, ParamKind};
pub use reference::{Along, Correction, Elements, Formula, Reference, Summed, codes, fact, floats};
pub use unrounded::Unrounded;
