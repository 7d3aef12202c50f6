//! NumPy's broadcasting.

/// For each element of a tensor of shape `to`, the index of the element of one of shape `from` that fills it.
pub fn sources(from: &[usize], to: &[usize]) -> Vec<usize> {
    let padded = std::iter::repeat_n(&1, to.len() - from.len()).chain(from);
    padded.zip(to).fold(vec![0], |outer, (&own, &length)| {
        outer
            .iter()
            .flat_map(|index| (0..length).map(move |along| index * own + along % own))
            .collect()
    })
}
