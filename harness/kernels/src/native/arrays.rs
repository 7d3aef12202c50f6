//! The C kernels that work on whole tensors.

/// One scale and zero point, for i8 or u8 codes that are passed as bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coding {
    pub scale: f32,
    pub zero_point: i32,
    /// The lowest code: -128 for i8, or 0 for u8.
    pub lowest: i32,
}

impl Coding {
    fn checked(self) -> Self {
        assert!(matches!(self.lowest, -128 | 0));
        assert!((self.lowest..self.lowest + 256).contains(&self.zero_point));
        self
    }
}

unsafe extern "C" {
    fn simd_quantize(x: *const f32, y: *mut u8, n: usize, coding: Coding);
    fn reciprocal_quantize(x: *const f32, y: *mut u8, n: usize, coding: Coding);
    fn fused_quantize(x: *const f32, y: *mut u8, n: usize, coding: Coding);
    fn add_half_quantize(x: *const f32, y: *mut u8, n: usize, coding: Coding);
    fn convert_pack_quantize(x: *const f32, y: *mut u8, n: usize, coding: Coding);
    fn unclamped_quantize(x: *const f32, y: *mut u8, n: usize, coding: Coding);
    fn simd_dequantize(x: *const u8, y: *mut f32, n: usize, coding: Coding);
    fn plain_char_dequantize(x: *const u8, y: *mut f32, n: usize, coding: Coding);
    fn simd_mean(x: *const u8, y: *mut u8, rows: usize, length: usize, from: Coding, to: Coding);
    fn simd_abs(x: *const f32, y: *mut f32, n: usize);
    fn simd_reciprocal(x: *const f32, y: *mut f32, n: usize);
    fn simd_divide(a: *const f32, b: *const f32, y: *mut f32, n: usize);
    fn simd_multiply_add(a: *const f32, b: *const f32, c: *const f32, y: *mut f32, n: usize);
    fn plain_multiply_add(a: *const f32, b: *const f32, c: *const f32, y: *mut f32, n: usize);
    fn pair_sums_dot(a: *const u8, b: *const i8, n: usize) -> i32;
    fn f16_sum_dot(a: *const f32, b: *const f32, n: usize) -> f32;
    fn horizontal_sum_dot(a: *const f32, b: *const f32) -> f32;
}

#[derive(Clone, Copy)]
pub struct Quantizer(unsafe extern "C" fn(*const f32, *mut u8, usize, Coding));

impl Quantizer {
    pub const SIMD: Self = Self(simd_quantize);
    pub const RECIPROCAL: Self = Self(reciprocal_quantize);
    pub const FUSED: Self = Self(fused_quantize);
    pub const ADD_HALF: Self = Self(add_half_quantize);
    pub const CONVERT_PACK: Self = Self(convert_pack_quantize);
    pub const UNCLAMPED: Self = Self(unclamped_quantize);

    pub fn run(self, x: &[f32], y: &mut [u8], coding: Coding) {
        assert_eq!(x.len(), y.len());
        // SAFETY: it touches `n` elements of each slice, and both have that many.
        unsafe { self.0(x.as_ptr(), y.as_mut_ptr(), y.len(), coding.checked()) }
    }
}

#[derive(Clone, Copy)]
pub struct Dequantizer(unsafe extern "C" fn(*const u8, *mut f32, usize, Coding));

impl Dequantizer {
    pub const SIMD: Self = Self(simd_dequantize);
    pub const PLAIN_CHAR: Self = Self(plain_char_dequantize);

    pub fn run(self, x: &[u8], y: &mut [f32], coding: Coding) {
        assert_eq!(x.len(), y.len());
        // SAFETY: it touches `n` elements of each slice, and both have that many.
        unsafe { self.0(x.as_ptr(), y.as_mut_ptr(), y.len(), coding.checked()) }
    }
}

/// Each element of `y` is the mean of `length` consecutive elements of `x`.
pub fn vector_mean(x: &[u8], y: &mut [u8], length: usize, from: Coding, to: Coding) {
    assert_eq!(Some(x.len()), y.len().checked_mul(length));
    // SAFETY: it reads `rows × length` elements and writes `rows`, which are the slices' lengths.
    unsafe {
        simd_mean(
            x.as_ptr(),
            y.as_mut_ptr(),
            y.len(),
            length,
            from.checked(),
            to.checked(),
        )
    }
}

pub fn vector_abs(x: &[f32], y: &mut [f32]) {
    assert_eq!(x.len(), y.len());
    // SAFETY: it touches `n` elements of each slice, and both have that many.
    unsafe { simd_abs(x.as_ptr(), y.as_mut_ptr(), y.len()) }
}

pub fn vector_reciprocal(x: &[f32], y: &mut [f32]) {
    assert_eq!(x.len(), y.len());
    // SAFETY: it touches `n` elements of each slice, and both have that many.
    unsafe { simd_reciprocal(x.as_ptr(), y.as_mut_ptr(), y.len()) }
}

pub fn vector_divide(a: &[f32], b: &[f32], y: &mut [f32]) {
    assert_eq!([a.len(), b.len()], [y.len(); 2]);
    // SAFETY: it touches `n` elements of each slice, and all have that many.
    unsafe { simd_divide(a.as_ptr(), b.as_ptr(), y.as_mut_ptr(), y.len()) }
}

pub fn vector_multiply_add([a, b, c]: [&[f32]; 3], y: &mut [f32]) {
    assert_eq!([a.len(), b.len(), c.len()], [y.len(); 3]);
    // SAFETY: it touches `n` elements of each slice, and all have that many.
    unsafe { simd_multiply_add(a.as_ptr(), b.as_ptr(), c.as_ptr(), y.as_mut_ptr(), y.len()) }
}

pub fn scalar_multiply_add([a, b, c]: [&[f32]; 3], y: &mut [f32]) {
    assert_eq!([a.len(), b.len(), c.len()], [y.len(); 3]);
    // SAFETY: it touches `n` elements of each slice, and all have that many.
    unsafe { plain_multiply_add(a.as_ptr(), b.as_ptr(), c.as_ptr(), y.as_mut_ptr(), y.len()) }
}

/// `None` on an x86 CPU without SSSE3.
pub fn dot_by_pairs(a: &[u8], b: &[i8]) -> Option<i32> {
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("ssse3") {
        return None;
    }
    assert_eq!(a.len(), b.len());
    // SAFETY: the CPU has its instructions, and it reads `n` elements of each slice, which both
    // have.
    Some(unsafe { pair_sums_dot(a.as_ptr(), b.as_ptr(), a.len()) })
}

/// `None` on an x86 CPU without F16C.
pub fn dot_in_f16(a: &[f32], b: &[f32]) -> Option<f32> {
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("f16c") {
        return None;
    }
    assert_eq!(a.len(), b.len());
    // SAFETY: the CPU has its instructions, and it reads `n` elements of each slice, which both
    // have.
    Some(unsafe { f16_sum_dot(a.as_ptr(), b.as_ptr(), a.len()) })
}

pub fn dot_of_four(a: &[f32; 4], b: &[f32; 4]) -> f32 {
    // SAFETY: it reads four elements of each array.
    unsafe { horizontal_sum_dot(a.as_ptr(), b.as_ptr()) }
}
