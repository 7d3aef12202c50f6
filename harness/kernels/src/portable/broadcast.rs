//! NumPy's broadcasting.

use driftcheck::{Call, Stop};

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

/// The `elements` of the input `name`, repeated to fill the shape of `y`.
pub fn to_output<T: Copy>(call: &Call, name: &str, elements: &[T]) -> Result<Vec<T>, Stop> {
    let sources = sources(call.shape(name)?, call.shape("y")?);
    Ok(sources.into_iter().map(|index| elements[index]).collect())
}
