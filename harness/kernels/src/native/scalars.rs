//! The C kernels that take no pointers.

/// FakeQuant's real range, and the lowest and highest of its levels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Range {
    pub min: f32,
    pub max: f32,
    pub low: f32,
    pub high: f32,
}

pub type BiasCheck = extern "C" fn(f32, f32, f32, f64) -> bool;
pub type Caster = extern "C" fn(f64, i32, i32) -> i32;
pub type FakeQuant = extern "C" fn(f32, Range) -> f32;

// SAFETY: the signatures match those in c/, and each function is defined for all values of its
// arguments.
unsafe extern "C" {
    /// Whether the flags that the C code was built with let the compiler fuse.
    pub safe fn compiler_has_fma() -> bool;

    pub safe fn fake_quant_reciprocal(x: f32, range: Range) -> f32;
    pub safe fn fake_quant_direct(x: f32, range: Range) -> f32;

    pub safe fn estimated_reciprocal(x: f32, newton_steps: u32) -> f32;
    pub safe fn round_cast_clamp(x: f64, low: i32, high: i32) -> i32;
    pub safe fn nearest_cast(x: f64, low: i32, high: i32) -> i32;
    pub safe fn floor_cast(x: f64, low: i32, high: i32) -> i32;
    pub safe fn saturating_cast_signed(x: f64, high: i64) -> i64;
    pub safe fn saturating_cast_unsigned(x: f64, high: u64) -> u64;

    pub safe fn bias_inline_product(input: f32, weight: f32, bias: f32, tolerance: f64) -> bool;
    pub safe fn bias_passes_nan(input: f32, weight: f32, bias: f32, tolerance: f64) -> bool;
    pub safe fn bias_rounded_product(input: f32, weight: f32, bias: f32, tolerance: f64) -> bool;
}

unsafe extern "C" {
    fn fixed_point_rescale(x: i32, multiplier: i32, shift: i32) -> i32;
    fn rounding_shift_rescale(x: i32, multiplier: i32, shift: i32) -> i32;
}

#[derive(Clone, Copy)]
pub struct Rescaler(unsafe extern "C" fn(i32, i32, i32) -> i32);

impl Rescaler {
    pub const FIXED_POINT: Self = Self(fixed_point_rescale);
    pub const ROUNDING_SHIFT: Self = Self(rounding_shift_rescale);

    /// `x × multiplier × 2^(shift − 31)`.
    pub fn run(self, x: i32, multiplier: i32, shift: i32) -> i32 {
        assert!((-31..=30).contains(&shift));
        // SAFETY: with `shift` in this range, none of the C code's shifts is negative or wider than
        // its operand.
        unsafe { self.0(x, multiplier, shift) }
    }
}
