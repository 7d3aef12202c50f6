//! ggml's block formats. Each file in `formats` describes one, and everything else works from that
//! description.

mod block;
mod field;
mod format;
mod formats;
mod slot;

pub use block::Block;
pub use field::{Field, Role};
pub use format::{BlockFormat, Group, Quantizer};
pub use formats::{FORMATS, find};
pub use slot::Slot;
