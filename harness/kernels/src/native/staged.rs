//! The staged mean, whose C code works on one axis at a time.

/// One axis of a row-major tensor, which is seen as having the shape `[outer, length, inner]`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Axis {
    outer: usize,
    length: usize,
    inner: usize,
}

/// The output's quantization, and its lowest and highest code.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MeanOutput {
    pub scale: f32,
    pub zero_point: f32,
    pub lowest: f32,
    pub highest: f32,
}

unsafe extern "C" {
    fn staged_dequantize(centred: *const i32, real: *mut f32, n: usize, scale: f32);
    fn staged_first_axis(x: *const f32, y: *mut i32, axis: Axis, output: MeanOutput);
    fn staged_later_axis(x: *const i32, y: *mut i32, axis: Axis);
}

/// Takes an axis out of the shape of a tensor with `elements` elements, leaving a length of 1.
fn take_axis(shape: &mut [usize], index: usize, elements: usize) -> Axis {
    let axis = Axis {
        outer: shape[..index].iter().product(),
        length: shape[index],
        inner: shape[index + 1..].iter().product(),
    };
    assert!(axis.length > 0, "a mean needs something to average");
    assert_eq!(axis.outer * axis.length * axis.inner, elements);
    shape[index] = 1;
    axis
}

/// The codes of the mean over `axes`, which are in ascending order. `centred` holds the input's
/// codes less their zero point.
pub fn staged_mean(
    centred: &[i32],
    scale: f32,
    shape: &[usize],
    axes: &[usize],
    output: MeanOutput,
) -> Vec<i32> {
    let mut real = vec![0.0; centred.len()];
    // SAFETY: it touches `n` elements of each slice, and both have that many.
    unsafe { staged_dequantize(centred.as_ptr(), real.as_mut_ptr(), real.len(), scale) };

    let mut shape = shape.to_vec();
    let (&innermost, others) = axes.split_last().expect("a mean has at least one axis");
    let axis = take_axis(&mut shape, innermost, real.len());
    let mut codes = vec![0; axis.outer * axis.inner];
    // SAFETY: `take_axis` checked the input's length, and the output has `outer × inner` elements.
    unsafe { staged_first_axis(real.as_ptr(), codes.as_mut_ptr(), axis, output) };

    for &index in others.iter().rev() {
        let axis = take_axis(&mut shape, index, codes.len());
        let mut means = vec![0; axis.outer * axis.inner];
        // SAFETY: the lengths are right for the same reasons.
        unsafe { staged_later_axis(codes.as_ptr(), means.as_mut_ptr(), axis) };
        codes = means;
    }
    codes
}
