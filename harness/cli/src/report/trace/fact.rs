//! What is said of a trace, before it is laid out for the terminal or for a page.

use driftcheck_core::wording::count;

pub const MOST_LISTED: usize = 3;

/// Some sentences, under a label of one word.
pub struct Fact {
    pub label: &'static str,
    pub sentences: Vec<Sentence>,
}

pub struct Sentence {
    pub text: String,
    /// The sentences that it stands for, which a page can unfold.
    pub folded: Vec<String>,
}

impl Fact {
    pub fn new(label: &'static str, sentences: impl IntoIterator<Item: Into<Sentence>>) -> Self {
        Self {
            label,
            sentences: sentences.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<String> for Sentence {
    fn from(text: String) -> Self {
        Self {
            text,
            folded: Vec::new(),
        }
    }
}

/// The first few `sentences`, and one that counts the rest of those `noun`s.
pub fn first_few(sentences: impl IntoIterator<Item = String>, noun: &str) -> Vec<Sentence> {
    let mut shown = Vec::from_iter(sentences);
    let rest = (shown.len() > MOST_LISTED + 1).then(|| {
        let folded = shown.split_off(MOST_LISTED);
        let text = format!("and {}", count(folded.len(), &format!("more {noun}")));
        Sentence { text, folded }
    });
    shown.into_iter().map(Sentence::from).chain(rest).collect()
}
