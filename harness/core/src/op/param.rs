//! The parameters that an op declares.

/// What a parameter holds. The schemas and the manual's table of ops are generated from this.
#[derive(Clone, Copy, Debug)]
pub enum ParamKind {
    /// False by default.
    Flag,
    /// One of these words. The first is the default.
    Choice(&'static [&'static str]),
    Integer,
    Integers,
    IntegerOrIntegers,
    Number,
    NumberOrNumbers,
    DType,
    BlockFormat,
    /// A table with the output's `dtype`, and its quantization if it has any.
    Output,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub kind: ParamKind,
    /// The op was released without this parameter, or many kernels of it have none.
    ///
    /// While it has its default, it stays out of a case's digest, so that stored goldens stay fresh.
    /// With any other value, the case is declined by a kernel that never asks for it.
    pub is_added_later: bool,
}

impl Param {
    pub const OUTPUT: Self = Self::new("output", ParamKind::Output);

    pub const fn new(name: &'static str, kind: ParamKind) -> Self {
        Self {
            name,
            kind,
            is_added_later: false,
        }
    }

    pub const fn added_later(self) -> Self {
        Self {
            is_added_later: true,
            ..self
        }
    }
}
