//! A key such as `cases` or `op`, whose value is a glob or a list of globs.

use super::glob::{Glob, GlobIndex, has_wildcard};
use crate::document::Node;
use crate::error::{Error, Place, Result};
use crate::mistakes::{HINTED, did_you_mean};

/// A shorter list is quicker to scan than to look up.
const INDEXED_FROM: usize = 16;

/// A glob, and where it is written.
#[derive(Clone, Debug)]
pub struct Entry {
    pub glob: Glob,
    pub place: Place,
}

/// Any of several globs. If the key was not given, it matches everything.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    entries: Option<Vec<Entry>>,
    index: Option<Box<GlobIndex>>,
}

impl Globs {
    fn new(entries: Option<Vec<Entry>>) -> Self {
        let long_list = entries.as_ref().filter(|list| list.len() >= INDEXED_FROM);
        let index = long_list.map(|list| GlobIndex::of(list.iter().map(|entry| &entry.glob)));
        Self {
            entries,
            index: index.map(Box::new),
        }
    }

    pub fn read(table: Node<'_>, key: &str) -> Result<Self> {
        Self::read_with(table, key, parse)
    }

    /// Reads globs for names from a fixed list. `check` sees each one that has no wildcard, so that
    /// a typo is caught.
    pub fn read_names(
        table: Node<'_>,
        key: &str,
        check: impl Fn(&str) -> Result<(), String>,
    ) -> Result<Self> {
        Self::read_with(table, key, |text| {
            if !has_wildcard(text) {
                check(text)?;
            }
            parse(text)
        })
    }

    /// Reads the key `cases`. An entry that is the id of a case means that case alone, even if it
    /// looks like a glob.
    pub fn read_cases(table: Node<'_>, is_case_id: &dyn Fn(&str) -> bool) -> Result<Self> {
        Self::read_with(table, "cases", |text| {
            if has_wildcard(text) && is_case_id(text) {
                Ok(Glob::literal(text))
            } else {
                parse(text)
            }
        })
    }

    fn read_with(
        table: Node<'_>,
        key: &str,
        parse: impl Fn(&str) -> Result<Glob, String>,
    ) -> Result<Self> {
        let read_entry = |item: Node<'_>| {
            Ok(Entry {
                glob: parse(item.str()?).map_err(|cause| item.error(cause))?,
                place: item.place(),
            })
        };
        let entries = table.optional(key, |node| node.one_or_list(read_entry))?;
        Ok(Self::new(entries))
    }

    /// Matches whatever any of `lists` matches.
    pub fn union(lists: &[&Self]) -> Self {
        if lists.iter().any(|list| !list.is_given()) {
            return Self::default();
        }
        let entries = lists.iter().flat_map(|list| list.entries()).cloned();
        Self::new(Some(entries.collect()))
    }

    pub fn entries(&self) -> &[Entry] {
        self.entries.as_deref().unwrap_or_default()
    }

    pub fn is_given(&self) -> bool {
        self.entries.is_some()
    }

    /// Whether it was given as an empty list, which matches nothing.
    pub fn is_empty_list(&self) -> bool {
        self.is_given() && self.entries().is_empty()
    }

    /// Whether it lists its names one by one.
    pub fn is_literal(&self) -> bool {
        self.is_given() && self.entries().iter().all(|entry| entry.glob.is_literal())
    }

    pub fn matches(&self, name: &str) -> bool {
        let Some(entries) = &self.entries else {
            return true;
        };
        match &self.index {
            Some(index) => index
                .candidates(name)
                .flatten()
                .any(|&at| entries[at].glob.matches(name)),
            None => entries.iter().any(|entry| entry.glob.matches(name)),
        }
    }

    /// Like `matches`, but an entry for which `is_name` holds means that name alone.
    pub fn matches_among(&self, name: &str, is_name: impl Fn(&str) -> bool) -> bool {
        let matches = |Entry { glob, .. }: &Entry| {
            glob.text() == name || (glob.matches(name) && !is_name(glob.text()))
        };
        !self.is_given() || self.entries().iter().any(matches)
    }
}

fn parse(text: &str) -> Result<Glob, String> {
    Glob::new(text).map_err(|cause| format!("`{text}` is not a glob: {cause}"))
}

/// An error for each of `entries` that matches none of `names`. `kind` says what the names are, as
/// in "no case".
pub fn unmatched(entries: &[&Entry], names: &[&str], kind: &str) -> Vec<Error> {
    if entries.is_empty() {
        return Vec::new();
    }
    let index = GlobIndex::of(entries.iter().map(|entry| &entry.glob));
    let mut has_matched = vec![false; entries.len()];
    for name in names {
        for &at in index.candidates(name).flatten() {
            has_matched[at] = has_matched[at] || entries[at].glob.matches(name);
        }
    }
    let mut errors = Vec::new();
    for (entry, _) in entries.iter().zip(has_matched).filter(|(_, has)| !has) {
        let text = entry.glob.text();
        let mut cause = format!("`{text}` matches no {kind}, so correct it or remove it");
        if errors.len() < HINTED {
            cause += &did_you_mean(text, names);
        }
        errors.push(entry.place.error(cause));
    }
    errors
}
