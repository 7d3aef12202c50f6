//! What `propose` needs to try other rules in the place of a profile's own.

use super::globs::Globs;
use super::selection::{Row, Rows};
use super::{Profile, Rule};
use crate::document::{Node, Source};
use crate::error::Result;

fn names_only(globs: &Globs, name: &str) -> bool {
    globs.entries().len() == 1 && globs.is_literal() && globs.matches(name)
}

impl Rule {
    /// The `[[tolerance]]` tables of `source`. In those, every entry of `cases` is read as a glob.
    pub fn read_all(source: &Source) -> Result<Vec<Self>> {
        let read_rule = |table: Node<'_>| Self::read(table, &|_| false);
        source.parse(|top| top.sections("tolerance", read_rule))
    }

    pub fn lists_cases(&self) -> bool {
        self.selector().cases.is_given()
    }

    pub fn is_only_for(&self, kernel: &str, op: &str) -> bool {
        names_only(&self.selector().kernel, kernel) && names_only(&self.selector().op, op)
    }

    pub fn is_only_on(&self, profile: &str) -> bool {
        names_only(&self.selector().profile, profile)
    }
}

impl Profile {
    /// This profile, with `rules` for its whole table.
    #[must_use]
    pub fn with_only(&self, rules: Vec<Rule>) -> Self {
        let mut profile = Self {
            has_precision_rule: rules.iter().any(|rule| rule.precision.is_some()),
            has_peer_rule: rules.iter().any(|rule| rule.allows.same_as.is_some()),
            rules: Rows::of_profile(&self.name),
            ..self.clone()
        };
        profile.rules.append(&Rows::new(rules));
        profile
    }
}
