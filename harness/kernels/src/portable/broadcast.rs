//! NumPy's broadcasting.

/// For each element of a tensor of shape `to`, the index of the element that fills it from a
/// tensor of shape `from`.
pub fn sources(from: &[usize], to: &[usize]) -> Vec<usize> {
    let mut padded = vec![1; to.len() - from.len()];
    padded.extend(from);

    let mut indices = vec![0];
    for (&from_length, &to_length) in padded.iter().zip(to) {
        let mut deeper = Vec::new();
        for outer in indices {
            for along in 0..to_length {
                let source = if from_length == 1 { 0 } else { along };
                deeper.push(outer * from_length + source);
            }
        }
        indices = deeper;
    }
    indices
}
