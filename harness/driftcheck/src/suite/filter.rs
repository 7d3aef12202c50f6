//! The filters on a command line.

use super::Case;
use super::glob::Glob;
use super::part::{Part, Want, split_id};
use crate::error::{Error, Result};
use crate::mistakes::{HINTED, did_you_mean, refuse};

/// Chooses the trials that any of its terms matches. With no terms, it chooses all.
///
/// A term is part of a test's name, as for `cargo test`, or a glob for all of it. In an exact
/// filter it is a whole test name or a whole case id.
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

    /// A part of the suite that holds every case that the filter takes, unless
    /// [`Self::may_match_from_name`] says otherwise. `None` if the terms do not narrow the files
    /// down.
    pub fn part(&self) -> Option<Part> {
        let want = |term: &Glob| {
            if self.is_exact {
                Want::exactly(term.text())
            } else {
                Want::containing(term.plain_start())
            }
        };
        let wants = self.terms.iter().map(want).collect::<Option<Vec<Want>>>()?;
        (!wants.is_empty()).then_some(Part(wants))
    }

    /// Whether a term's first `::` could be the one before `kernel`, as in `ties::simd`. The filter
    /// may then take cases in any file.
    pub fn may_match_from_name(&self, kernel: &str) -> bool {
        let could = |term: &Glob| {
            let after_separator = split_id(term.text()).map_or("", |(_, rest)| rest);
            kernel.starts_with(after_separator) || kernel.contains("::")
        };
        !self.is_exact && self.terms.iter().any(could)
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
        self.takes_all() || self.terms.iter().any(|term| self.term_takes_case(term, id))
    }

    pub fn takes_trial(&self, id: &str, kernel: &str) -> bool {
        let takes = |term| self.term_takes_trial(term, id, kernel);
        self.takes_all() || self.terms.iter().any(takes)
    }

    /// Whether every term takes one of `cases`.
    pub fn each_term_has_case(&self, cases: &[Case]) -> bool {
        let has_case = |term| {
            cases
                .iter()
                .any(|case| self.term_takes_case(term, &case.id))
        };
        self.terms.iter().all(has_case)
    }

    /// Refuses each term that takes none of the cases with these `ids`. `kind` says what they are,
    /// as in "no case".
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::seeded() })]

        #[test]
        fn the_part_holds_whatever_the_filter_takes(
            stem in "[ab]{1,2}",
            name in "[ab]([ab:/]?[ab])?",
            kernel in "[ab]{1,2}",
            term in "[ab*]{0,2}::[ab*/]{0,2}(:|::[ab]?)?",
            is_exact: bool,
        ) {
            let filter = Filter::new(&[term], is_exact);
            if let Some(part) = filter.part()
                && filter.takes_trial(&format!("{stem}::{name}"), &kernel)
                && !filter.may_match_from_name(&kernel)
            {
                prop_assert!(part.in_file(&stem).takes_name(&name));
            }
        }
    }
}
