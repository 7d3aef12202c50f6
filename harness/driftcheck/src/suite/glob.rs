//! One glob, and an index that finds which of many globs may match a name.

use std::collections::{BTreeSet, HashMap};

use ::glob::Pattern;

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub fn has_wildcard(text: &str) -> bool {
    text.contains(WILDCARDS)
}

/// A glob that matches `name` and nothing else.
pub fn literal_glob(name: &str) -> String {
    if has_wildcard(name) {
        Pattern::escape(name)
    } else {
        name.to_string()
    }
}

/// A name, or a pattern for names. A pattern also matches its own text.
#[derive(Clone, Debug)]
pub struct Glob {
    text: String,
    pattern: Option<Pattern>,
}

impl Glob {
    /// The error says why `text` is not a glob.
    pub fn new(text: &str) -> Result<Self, &'static str> {
        let mut glob = Self::literal(text);
        if has_wildcard(text) {
            // A `*` already crosses `/`, so `**` means the same.
            let mut simple = text.to_string();
            while simple.contains("**") {
                simple = simple.replace("**", "*");
            }
            glob.pattern = Some(Pattern::new(&simple).map_err(|error| error.msg)?);
        }
        Ok(glob)
    }

    /// Matches `text` alone, whatever characters it holds.
    pub fn literal(text: &str) -> Self {
        Self {
            text: text.to_string(),
            pattern: None,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_literal(&self) -> bool {
        self.pattern.is_none()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.text == name
            || self
                .pattern
                .as_ref()
                .is_some_and(|pattern| pattern.matches(name))
    }

    /// The text before the first wildcard, which every name that matches starts with.
    pub fn plain_start(&self) -> &str {
        match self.pattern {
            Some(_) => self.text.split(WILDCARDS).next().unwrap_or_default(),
            None => &self.text,
        }
    }

    /// The runs of plain characters between the wildcards. A name that matches contains every one
    /// of them.
    fn pieces(&self) -> Vec<&str> {
        let mut pieces = Vec::new();
        let mut rest = self.text.as_str();
        while let Some(wildcard) = rest.find(WILDCARDS) {
            pieces.push(&rest[..wildcard]);
            rest = after_wildcard(&rest[wildcard..]);
        }
        pieces.push(rest);
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }
}

/// What follows the `*`, `?` or `[...]` that `text` starts with.
fn after_wildcard(text: &str) -> &str {
    let Some(class) = text.strip_prefix('[') else {
        return &text[1..];
    };
    // The first member of a class may itself be a `]`.
    let mut members = class.strip_prefix('!').unwrap_or(class).chars();
    members.next();
    members.as_str().split_once(']').map_or("", |(_, end)| end)
}

/// How many globs of a collection hold each piece of text.
#[derive(Default)]
pub struct Census<'a>(HashMap<&'a str, usize>);

impl<'a> Census<'a> {
    pub fn of(globs: impl IntoIterator<Item = &'a Glob>) -> Self {
        let mut counts = HashMap::new();
        for glob in globs {
            for key in Self::keys(glob) {
                *counts.entry(key).or_default() += 1;
            }
        }
        Self(counts)
    }

    fn keys(glob: &Glob) -> Vec<&str> {
        if glob.is_literal() {
            vec![glob.text()]
        } else {
            glob.pieces()
        }
    }

    /// The piece of `glob` that the fewest others share, and how many do. A glob such as `*` has
    /// none.
    pub fn rarest<'g>(&self, glob: &'g Glob) -> Option<(&'g str, usize)> {
        let counted = Self::keys(glob)
            .into_iter()
            .map(|key| (key, self.0.get(key).copied().unwrap_or(0)));
        counted.min_by_key(|&(key, count)| (count, std::cmp::Reverse(key.len())))
    }
}

/// Numbers, each filed under a glob. Looking up a name costs about the same however many there are.
#[derive(Clone, Debug, Default)]
pub struct GlobIndex {
    by_name: HashMap<String, Vec<usize>>,
    /// Patterns, each under one piece of plain text that its names must contain.
    by_piece: HashMap<String, Vec<usize>>,
    piece_lengths: BTreeSet<usize>,
    /// Patterns with no plain text.
    unfiled: Vec<usize>,
}

impl GlobIndex {
    /// Files each glob under its position.
    pub fn of<'a>(globs: impl Iterator<Item = &'a Glob> + Clone) -> Self {
        let census = Census::of(globs.clone());
        let mut index = Self::default();
        for (position, glob) in globs.enumerate() {
            index.add(position, glob, &census);
        }
        index
    }

    pub fn add(&mut self, number: usize, glob: &Glob, census: &Census<'_>) {
        let list = if glob.is_literal() {
            self.by_name.entry(glob.text.clone()).or_default()
        } else if let Some((piece, _)) = census.rarest(glob) {
            self.piece_lengths.insert(piece.len());
            self.by_piece.entry(piece.to_string()).or_default()
        } else {
            &mut self.unfiled
        };
        list.push(number);
    }

    /// Lists that hold the number of every glob that matches `name`, and some others. Each list is
    /// in the order in which its numbers were added, and a number may come up more than once.
    pub fn candidates<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [usize]> {
        let substrings = self.piece_lengths.iter().flat_map(move |&length| {
            (length..=name.len()).filter_map(move |end| name.get(end - length..end))
        });
        let by_piece = substrings.filter_map(|piece| self.by_piece.get(piece));
        let by_name = self.by_name.get(name);
        let lists = by_name.into_iter().chain(by_piece).chain([&self.unfiled]);
        lists.map(Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_index_finds_what_a_scan_finds(
            texts in prop::collection::vec(r"(a|b|é|\]|\*|\?|\[ab\]|\[!a\]|\[\]a\]|\[\[\]){0,4}", 1..30),
            names in prop::collection::vec(r"[abé\]\[*]{0,4}", 20),
        ) {
            let globs: Vec<Glob> = texts.iter().map(|text| Glob::new(text).unwrap()).collect();
            let index = GlobIndex::of(globs.iter());
            for name in names.iter().chain(&texts) {
                let matches = |at: &usize| globs[*at].matches(name);
                let found: BTreeSet<usize> = index.candidates(name).flatten().copied().filter(matches).collect();
                prop_assert_eq!(found, (0..globs.len()).filter(matches).collect::<BTreeSet<_>>());
            }
        }

        #[test]
        fn a_literal_glob_matches_just_its_name(name in r"[ab\]\[*?!-]{1,5}", other in r"[ab\]\[*?!-]{1,5}") {
            let text = literal_glob(&name);
            let glob = Glob::new(&text).unwrap();
            prop_assert!(glob.matches(&name));
            prop_assert_eq!(glob.matches(&other), other == name || other == text);
        }
    }
}
