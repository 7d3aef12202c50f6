//! Choosing things by name: globs in files, and the filter on a command line.

use glob::Pattern;

use crate::document::Node;
use crate::error::Result;

/// Any of several globs. Without any, it matches everything.
#[derive(Clone, Debug, Default)]
pub struct Globs(Option<Vec<Pattern>>);

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// A `*` already crosses `/`, so `**` means the same.
fn pattern(text: &str) -> Result<Pattern, glob::PatternError> {
    Pattern::new(&text.replace("**", "*"))
}

impl Globs {
    pub fn read(table: Node<'_>, key: &str) -> Result<Self> {
        Self::read_names(table, key, |_| Ok(()))
    }

    /// `check` sees each name that has no wildcard, so that a typo is caught.
    pub fn read_names(
        table: Node<'_>,
        key: &str,
        check: impl Fn(&str) -> Result<(), String>,
    ) -> Result<Self> {
        let read = |item: Node<'_>| {
            let text = item.str()?;
            if !has_wildcard(text) {
                check(text).map_err(|cause| item.error(cause))?;
            }
            pattern(text)
                .map_err(|cause| item.error(format!("`{text}` is not a glob: {}", cause.msg)))
        };
        table.optional(key, |node| node.one_or_list(read)).map(Self)
    }

    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// Whether it lists its names one by one.
    pub fn is_literal(&self) -> bool {
        self.0.as_ref().is_some_and(|patterns| {
            !patterns
                .iter()
                .any(|pattern| has_wildcard(pattern.as_str()))
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        let matches = |pattern: &Pattern| pattern.as_str() == name || pattern.matches(name);
        self.0
            .as_ref()
            .is_none_or(|patterns| patterns.iter().any(matches))
    }
}

/// Part of a test's name, as for `cargo test`; or a glob for all of it.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    text: String,
    glob: Option<Pattern>,
}

impl Filter {
    pub fn new(text: Option<&str>) -> Self {
        let text = text.unwrap_or_default();
        Self {
            text: text.to_string(),
            glob: has_wildcard(text).then(|| pattern(text).ok()).flatten(),
        }
    }

    pub fn text(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.is_empty())
    }

    fn matches(&self, name: &str) -> bool {
        name.contains(&self.text) || self.glob.as_ref().is_some_and(|glob| glob.matches(name))
    }

    /// Whether it names the case, or one of the case's tests in full.
    pub fn takes_case(&self, id: &str) -> bool {
        self.matches(id)
            || self
                .text
                .strip_prefix(id)
                .is_some_and(|rest| rest.starts_with("::"))
    }

    pub fn takes_trial(&self, id: &str, kernel: &str) -> bool {
        self.matches(id) || self.matches(&format!("{id}::{kernel}"))
    }
}
