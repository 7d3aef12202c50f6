//! Commands that we print for people to paste.

/// The words, quoted for a POSIX shell where they need it.
pub fn command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_plain = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-./:=+,".contains(c))
    };
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |word: &str| {
        if is_plain(word) {
            word.to_string()
        } else {
            quoter.quote(word).unwrap_or_default().into_owned()
        }
    };
    words
        .into_iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}
