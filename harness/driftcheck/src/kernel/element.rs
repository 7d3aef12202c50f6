//! The Rust types that a kernel sees a tensor's elements as.

use bytemuck::{Pod, Zeroable};
use driftcheck_core::number::DType;

/// A Rust type that a tensor's elements can be seen as.
///
/// There is one for each [`DType`]: the primitive numbers, [`I4`], [`U4`], [`F8E4M3Fn`] and
/// [`F8E5M2`], and with the feature `half`, `half::f16` and `half::bf16`.
#[diagnostic::on_unimplemented(
    note = "for `half::f16` and `half::bf16`, give driftcheck `features = [\"half\"]` in Cargo.toml"
)]
pub trait Element: Pod + sealed::Sealed {
    /// The dtype that it stands for.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! byte_elements {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub $inner);
    )*};
}

byte_elements! {
    /// A value from -8 to 7, in a byte of its own.
    I4(i8);
    /// A value from 0 to 15, in a byte of its own.
    U4(u8);
    /// The bits of an 8-bit float with four exponent bits and no infinity.
    F8E4M3Fn(u8);
    /// The bits of an 8-bit float with five exponent bits.
    F8E5M2(u8);
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

#[cfg(feature = "half")]
elements!(half::f16 => F16, half::bf16 => Bf16);
elements!(f32 => F32, f64 => F64);
elements!(F8E4M3Fn => F8E4M3Fn, F8E5M2 => F8E5M2);
elements!(I4 => I4, i8 => I8, i16 => I16, i32 => I32, i64 => I64);
elements!(U4 => U4, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
