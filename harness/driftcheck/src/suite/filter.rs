//! The filters on a command line.

use super::Case;
use super::glob::Glob;
use crate::error::{Error, Result};
use crate::mistakes::{HINTED, did_you_mean, refuse};

/// Chooses the trials that any of its terms matches. With no terms, it chooses all.
///
/// A term is part of a test's name, as for `cargo test`, or a glob for all of it. In an exact filter it is a whole test
/// name or a whole case id.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    terms: Vec<Glob>,
    is_exact: bool,
}

impl Filter {
    pub fn new(texts: &[String], is_exact: bool) -> Self {
        // An empty term is part of every name.
        if !is_exact && texts.iter().any(String::is_empty) {
            return Self::default();
        }
        let term = |text: &String| match Glob::new(text) {
            Ok(glob) if !is_exact => glob,
            _ => Glob::literal(text),
        };
        Self {
            terms: texts.iter().map(term).collect(),
            is_exact,
        }
    }

    /// The same filter, except that a term which names one of `cases` is not also read as a glob.
    #[must_use]
    pub fn among(mut self, cases: &[Case]) -> Self {
        for term in self.terms.iter_mut().filter(|term| !term.is_literal()) {
            if cases.iter().any(|case| names_case(term.text(), &case.id)) {
                *term = Glob::literal(term.text());
            }
        }
        self
    }

    pub fn texts(&self) -> Vec<String> {
        self.terms.iter().map(|term| term.text().into()).collect()
    }

    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    pub fn takes_all(&self) -> bool {
        self.terms.is_empty()
    }

    fn matches(&self, term: &Glob, name: &str) -> bool {
        term.matches(name) || (!self.is_exact && name.contains(term.text()))
    }

    fn term_takes_case(&self, term: &Glob, id: &str) -> bool {
        self.matches(term, id) || names_case(term.text(), id)
    }

    fn term_takes_trial(&self, term: &Glob, id: &str, kernel: &str) -> bool {
        self.matches(term, id) || self.matches(term, &[id, "::", kernel].concat())
    }

    /// Whether it matches the case's id, or starts like the full name of one of the case's tests.
    pub fn takes_case(&self, id: &str) -> bool {
        self.takes_all() || self.terms.iter().any(|it| self.term_takes_case(it, id))
    }

    pub fn takes_trial(&self, id: &str, kernel: &str) -> bool {
        let takes = |term| self.term_takes_trial(term, id, kernel);
        self.takes_all() || self.terms.iter().any(takes)
    }

    /// Refuses each term that takes none of the cases with these `ids`. `kind` says what they are, as in "no case".
    pub fn require_cases(&self, ids: &[&str], kind: &str) -> Result<()> {
        let is_idle = |term: &&Glob| !ids.iter().any(|id| self.term_takes_case(term, id));
        let idle = self.terms.iter().filter(is_idle);
        refuse_terms(idle, kind, || ids.iter())
    }

    /// Refuses each term that takes none of `trials`, which are pairs of a case id and a kernel.
    pub fn require_trials(&self, trials: &[(&str, &str)], kind: &str) -> Result<()> {
        let is_idle = |term: &&Glob| {
            let takes = |&(id, kernel): &(&str, &str)| self.term_takes_trial(term, id, kernel);
            !trials.iter().any(takes)
        };
        let names = || trials.iter().map(|(id, kernel)| format!("{id}::{kernel}"));
        refuse_terms(self.terms.iter().filter(is_idle), kind, names)
    }
}

/// Whether `text` is the id, alone or with a kernel after it.
fn names_case(text: &str, id: &str) -> bool {
    let rest = text.strip_prefix(id);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn refuse_terms<'a, Names: Iterator<Item: AsRef<str>>>(
    terms: impl Iterator<Item = &'a Glob>,
    kind: &str,
    names: impl Fn() -> Names,
) -> Result<()> {
    refuse(terms.enumerate().map(|(position, term)| {
        let mut cause = format!("the filter `{}` matches no {kind}", term.text());
        if position < HINTED {
            cause += &did_you_mean(term.text(), names());
        }
        Error::new(cause)
    }))
}
