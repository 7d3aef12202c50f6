//! A part of a suite, described by names alone, so that the rest need not be read.

/// A name, or the start or end of one.
#[derive(Clone, Debug)]
struct Fragment {
    text: String,
    is_whole: bool,
}

/// The cases whose file's stem ends with one fragment, and whose name starts with another.
#[derive(Clone, Debug)]
pub struct Want {
    stem: Fragment,
    name: Fragment,
}

/// Splits at the first `::`. A stem may end in a colon and a case's name cannot start with one, so
/// of three colons in a row the first is the stem's.
pub fn split_id(id: &str) -> Option<(&str, &str)> {
    let mut at = id.find("::")?;
    if id[at + 2..].starts_with(':') {
        at += 1;
    }
    Some((&id[..at], &id[at + 2..]))
}

impl Want {
    /// The case that `text` names, alone or with a kernel after it.
    pub(super) fn exactly(text: &str) -> Option<Self> {
        let (stem, rest) = split_id(text)?;
        let whole = |text: &str| Fragment {
            text: text.to_string(),
            is_whole: true,
        };
        Some(Self {
            stem: whole(stem),
            name: whole(rest.split("::").next()?),
        })
    }

    /// The cases in whose tests' names `text` may occur, with its first `::` between the stem and
    /// the case's name.
    pub(super) fn containing(text: &str) -> Option<Self> {
        let mut want = Self::exactly(text).filter(|want| !want.stem.text.is_empty())?;
        want.stem.is_whole = false;
        want.name.is_whole = split_id(text)?.1.contains("::");
        // A last colon may be the first half of the `::` before a kernel.
        want.name.text = want.name.text.trim_end_matches(':').to_string();
        Some(want)
    }

    fn takes_stem(&self, stem: &str) -> bool {
        let Fragment { text, is_whole } = &self.stem;
        stem == text || (!is_whole && stem.ends_with(text))
    }

    fn takes_name(&self, name: &str) -> bool {
        let Fragment { text, is_whole } = &self.name;
        name == text || (!is_whole && name.starts_with(text))
    }
}

#[derive(Clone, Debug)]
pub struct Part(pub(super) Vec<Want>);

impl Part {
    /// The part that holds just the case `id`.
    pub fn of_case(id: &str) -> Self {
        Self(Vec::from_iter(Want::exactly(id)))
    }

    /// The stems of its files, if they are known without listing the folder.
    pub(super) fn known_stems(&self) -> Option<Vec<String>> {
        let mut stems = Vec::new();
        for Want { stem, .. } in &self.0 {
            if !stem.is_whole {
                return None;
            }
            stems.push(stem.text.clone());
        }
        stems.sort();
        stems.dedup();
        Some(stems)
    }

    pub(crate) fn takes_file(&self, stem: &str) -> bool {
        self.0.iter().any(|want| want.takes_stem(stem))
    }

    /// What it wants of the file with this stem.
    pub(super) fn in_file(&self, stem: &str) -> Self {
        let wants = self.0.iter().filter(|want| want.takes_stem(stem));
        Self(wants.cloned().collect())
    }

    pub(super) fn takes_name(&self, name: &str) -> bool {
        self.0.iter().any(|want| want.takes_name(name))
    }

    /// Whether it may take the case `name`, or a variant whose name is that with `/` and more after
    /// it.
    pub(super) fn may_take_variant_of(&self, name: &str) -> bool {
        let goes_on = |want: &Want| {
            let rest = want.name.text.strip_prefix(name);
            rest.is_some_and(|rest| rest.starts_with('/'))
        };
        self.0
            .iter()
            .any(|term| term.takes_name(name) || goes_on(term))
    }
}
