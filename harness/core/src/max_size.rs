//! Sizes past which input is refused, before anything is allocated for it. docs/cases.md lists
//! them.

pub const TENSOR_ELEMENTS: usize = 1 << 26;
/// The inputs and outputs of every case in one file, together.
pub const FILE_ELEMENTS: u64 = 1 << 28;
pub const RANK: usize = 8;
pub const TOML_BYTES: u64 = 32 << 20;
pub const VARIANTS_PER_CASE: usize = 10_000;
pub const CASES_PER_FILE: usize = 100_000;
/// Products that the reference of one case may have to sum.
pub(crate) const PRODUCTS: u64 = 1 << 32;
pub(crate) const NUMBER_CHARS: usize = 2_000;
