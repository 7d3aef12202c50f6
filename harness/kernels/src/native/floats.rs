//! The C kernels for functions, sums and rows of f32, and the C library's own functions.

unsafe extern "C" {
    fn simd_cos(x: *const f32, y: *mut f32, n: usize);
    fn simd_erf(x: *const f32, y: *mut f32, n: usize);
    fn simd_exp(x: *const f32, y: *mut f32, n: usize);
    fn simd_gelu(x: *const f32, y: *mut f32, n: usize);
    fn simd_log(x: *const f32, y: *mut f32, n: usize);
    fn simd_rsqrt(x: *const f32, y: *mut f32, n: usize);
    fn simd_sigmoid(x: *const f32, y: *mut f32, n: usize);
    fn simd_silu(x: *const f32, y: *mut f32, n: usize);
    fn simd_sin(x: *const f32, y: *mut f32, n: usize);
    fn simd_sqrt(x: *const f32, y: *mut f32, n: usize);
    fn simd_tanh(x: *const f32, y: *mut f32, n: usize);
    fn simd_dot(a: *const f32, b: *const f32, n: usize) -> f32;
    fn simd_matmul(
        a: *const f32,
        b: *const f32,
        y: *mut f32,
        rows: usize,
        depth: usize,
        columns: usize,
    );
    fn simd_sum(x: *const f32, y: *mut f32, rows: usize, n: usize);
    fn simd_softmax(x: *const f32, y: *mut f32, rows: usize, n: usize);
    fn simd_rms_norm(x: *const f32, y: *mut f32, rows: usize, n: usize, epsilon: f32);
    fn simd_layer_norm(x: *const f32, y: *mut f32, rows: usize, n: usize, epsilon: f32);

    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
    pub safe fn expf(x: f32) -> f32;
}

#[derive(Clone, Copy)]
pub struct Function(unsafe extern "C" fn(*const f32, *mut f32, usize));

impl Function {
    /// Each with the name of its op.
    pub const ALL: [(&str, Self); 11] = [
        ("cos", Self(simd_cos)),
        ("erf", Self(simd_erf)),
        ("exp", Self(simd_exp)),
        ("gelu", Self(simd_gelu)),
        ("log", Self(simd_log)),
        ("rsqrt", Self(simd_rsqrt)),
        ("sigmoid", Self(simd_sigmoid)),
        ("silu", Self(simd_silu)),
        ("sin", Self(simd_sin)),
        ("sqrt", Self(simd_sqrt)),
        ("tanh", Self(simd_tanh)),
    ];

    pub fn run(self, x: &[f32], y: &mut [f32]) {
        assert_eq!(x.len(), y.len());
        // SAFETY: it touches `n` elements of each slice, and both have that many.
        unsafe { self.0(x.as_ptr(), y.as_mut_ptr(), y.len()) }
    }
}

#[derive(Clone, Copy)]
pub struct Norm(unsafe extern "C" fn(*const f32, *mut f32, usize, usize, f32));

impl Norm {
    pub const RMS: Self = Self(simd_rms_norm);
    pub const LAYER: Self = Self(simd_layer_norm);

    pub fn run(self, x: &[f32], y: &mut [f32], row_length: usize, epsilon: f32) {
        assert_eq!(x.len(), y.len());
        // SAFETY: it touches `rows × n` elements of each slice, and both have at least that many.
        unsafe {
            self.0(
                x.as_ptr(),
                y.as_mut_ptr(),
                x.len() / row_length,
                row_length,
                epsilon,
            )
        }
    }
}

pub fn vector_softmax(x: &[f32], y: &mut [f32], row_length: usize) {
    assert_eq!(x.len(), y.len());
    // SAFETY: it touches `rows × n` elements of each slice, and both have at least that many.
    unsafe { simd_softmax(x.as_ptr(), y.as_mut_ptr(), x.len() / row_length, row_length) }
}

pub fn vector_sum(x: &[f32], y: &mut [f32], row_length: usize) {
    assert_eq!(Some(x.len()), y.len().checked_mul(row_length));
    // SAFETY: it reads `rows × n` elements and writes `rows`, which are the slices' lengths.
    unsafe { simd_sum(x.as_ptr(), y.as_mut_ptr(), y.len(), row_length) }
}

pub fn vector_dot(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    // SAFETY: it reads `n` elements of each slice, and both have that many.
    unsafe { simd_dot(a.as_ptr(), b.as_ptr(), a.len()) }
}

pub fn vector_matmul(a: &[f32], b: &[f32], y: &mut [f32], depth: usize) {
    let (rows, columns) = (a.len() / depth, b.len() / depth);
    assert_eq!(Some(y.len()), rows.checked_mul(columns));
    // SAFETY: it touches `rows × depth`, `depth × columns` and `rows × columns` elements, which the
    // slices have.
    unsafe { simd_matmul(a.as_ptr(), b.as_ptr(), y.as_mut_ptr(), rows, depth, columns) }
}
