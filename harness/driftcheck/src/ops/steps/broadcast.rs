//! NumPy's broadcasting.

pub fn shape(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let from_end =
        |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let dim = |back| match (from_end(a, back), from_end(b, back)) {
        (1, dim) | (dim, 1) => Some(dim),
        (ours, theirs) => (ours == theirs).then_some(ours),
    };
    (0..a.len().max(b.len())).rev().map(dim).collect()
}

/// The element of a tensor of `own` shape that lands at `index` of the `whole` one.
pub fn source(mut index: usize, whole: &[usize], own: &[usize]) -> usize {
    let (mut source, mut stride) = (0, 1);
    for (&whole_dim, &own_dim) in whole.iter().rev().zip(own.iter().rev()) {
        source += index % whole_dim % own_dim * stride;
        (index, stride) = (index / whole_dim, stride * own_dim);
    }
    source
}
