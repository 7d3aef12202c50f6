//! NumPy's broadcasting.

/// The shape that `a` and `b` broadcast to, if they do.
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
    let mut source = 0;
    let mut stride = 1;
    for (&whole_dim, &own_dim) in whole.iter().rev().zip(own.iter().rev()) {
        source += index % whole_dim % own_dim * stride;
        index /= whole_dim;
        stride *= own_dim;
    }
    source
}

/// Which of the shapes `a` and `b` are repeated to fill `whole`: `none`, `a`, `b` or `both`.
pub fn direction(a: &[usize], b: &[usize], whole: &[usize]) -> &'static str {
    let count = |shape: &[usize]| shape.iter().product::<usize>();
    match (count(a) < count(whole), count(b) < count(whole)) {
        (false, false) => "none",
        (true, false) => "a",
        (false, true) => "b",
        (true, true) => "both",
    }
}
