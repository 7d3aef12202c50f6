//! Reporting many mistakes in one go.

use crate::error::{Error, Result, all};

/// Finding the nearest name reads every name, so only this many mistakes of one kind get a hint.
pub(crate) const HINTED: usize = 10;

/// `Ok` if there are no `mistakes`, and otherwise one error that holds them all.
pub fn refuse(mistakes: impl IntoIterator<Item = Error>) -> Result<()> {
    let results = mistakes.into_iter().map(Err);
    all::<()>(results).map(drop)
}

/// "; did you mean `NAME`?", or nothing if there are no `names`.
///
/// `typed` may be a glob or a part of a name, so it is also measured against each name's
/// `::`-separated parts.
pub(crate) fn did_you_mean<S: AsRef<str>>(
    typed: &str,
    names: impl IntoIterator<Item = S>,
) -> String {
    let typed = typed.trim_matches(['*', ':']).to_lowercase();
    let parts_typed = typed.split("::").count();
    let mut nearest: Option<(usize, String)> = None;
    for name in names {
        let name = name.as_ref();
        let lowered = name.to_lowercase();
        let parts: Vec<&str> = lowered.split("::").collect();
        let distances = parts
            .windows(parts_typed.min(parts.len()))
            .map(|window| strsim::osa_distance(&typed, &window.join("::")));
        let distance = distances.min().unwrap_or(usize::MAX);
        if nearest.as_ref().is_none_or(|(least, _)| distance < *least) {
            nearest = Some((distance, name.to_string()));
        }
    }
    match nearest {
        Some((_, name)) => format!("; did you mean `{name}`?"),
        None => String::new(),
    }
}
