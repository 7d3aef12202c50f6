//! A quantized mean that requantizes after its first axis, as the Arm Compute Library's test reference did.

/// The output code for one group of dequantized values, whose shape is `reduced`.
pub fn mean(values: &[f32], reduced: &[usize], quantize: impl Fn(f32) -> i64) -> i64 {
    let (&innermost, outer) = reduced.split_last().expect("a mean has at least one axis");
    let row_mean = |row: &[f32]| row.iter().sum::<f32>() / innermost as f32;
    let mut codes: Vec<i64> = values
        .chunks(innermost)
        .map(|row| quantize(row_mean(row)))
        .collect();
    for &length in outer.iter().rev() {
        codes = codes
            .chunks(length)
            .map(|row| row.iter().sum::<i64>() / length as i64)
            .collect();
    }
    codes[0]
}
