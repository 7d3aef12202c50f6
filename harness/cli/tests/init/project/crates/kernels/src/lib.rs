pub fn quantize(x: &[f32], y: &mut [i8], scale: f32, zero_point: i8) {
    for (y, x) in y.iter_mut().zip(x) {
        let steps = (x / scale).round_ties_even();
        let steps = if steps.is_nan() { 0.0 } else { steps };
        *y = (steps + f32::from(zero_point)) as i8;
    }
}
