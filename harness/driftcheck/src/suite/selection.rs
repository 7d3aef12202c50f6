//! The rows of a profile's tables, indexed by the trials that they select.

use std::sync::Arc;

use super::Case;
use super::glob::{Census, GlobIndex};
use super::globs::Globs;

/// The keys by which a rule or a skip chooses its trials.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// It narrows a row to some of the profiles that inherit it.
    pub profile: Globs,
    pub cases: Globs,
    pub kernel: Globs,
    pub op: Globs,
}

const KEYS: usize = 3;

impl Selector {
    fn keys(&self) -> [&Globs; KEYS] {
        [&self.cases, &self.kernel, &self.op]
    }

    pub fn selects(&self, case: &Case, kernel: &str) -> bool {
        self.kernel.matches(kernel) && self.op.matches(&case.op) && self.cases.matches(&case.id)
    }
}

pub trait Row {
    fn selector(&self) -> &Selector;
}

/// One file's rows. Each is indexed under the one key that best tells it from the others.
#[derive(Debug)]
struct Layer<T> {
    rows: Vec<T>,
    by_key: [GlobIndex; KEYS],
    /// Rows that no key narrows down.
    unfiled: Vec<usize>,
}

impl<T: Row> Layer<T> {
    fn new(rows: Vec<T>) -> Self {
        let censuses: [Census<'_>; KEYS] = std::array::from_fn(|key| {
            let entries = rows
                .iter()
                .flat_map(|row| row.selector().keys()[key].entries());
            Census::of(entries.map(|entry| &entry.glob))
        });
        let mut by_key: [GlobIndex; KEYS] = Default::default();
        let mut unfiled = Vec::new();
        for (position, row) in rows.iter().enumerate() {
            let keys = row.selector().keys();
            let usable =
                (0..KEYS).filter_map(|key| Some((rivals(keys[key], &censuses[key])?, key)));
            match usable.min() {
                Some((_, key)) => {
                    for entry in keys[key].entries() {
                        by_key[key].add(position, &entry.glob, &censuses[key]);
                    }
                }
                None => unfiled.push(position),
            }
        }
        Self {
            rows,
            by_key,
            unfiled,
        }
    }

    /// Ascending lists of positions, among which is every row that selects the trial.
    fn candidates<'a>(
        &'a self,
        case: &'a Case,
        kernel: &'a str,
    ) -> impl Iterator<Item = &'a [usize]> {
        let names = [case.id.as_str(), kernel, case.op.as_str()];
        let indexed = self.by_key.iter().zip(names);
        indexed
            .flat_map(|(index, name)| index.candidates(name))
            .chain([self.unfiled.as_slice()])
    }

    fn last(&self, case: &Case, kernel: &str, accepts: impl Fn(&T) -> bool) -> Option<&T> {
        let fits = |&&at: &&usize| {
            let row = &self.rows[at];
            accepts(row) && row.selector().selects(case, kernel)
        };
        let lists = self.candidates(case, kernel);
        let last = lists.filter_map(|list| list.iter().rfind(fits)).max()?;
        Some(&self.rows[*last])
    }

    fn selecting(&self, case: &Case, kernel: &str) -> Vec<&T> {
        let mut positions: Vec<usize> = self.candidates(case, kernel).flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        let rows = positions.into_iter().map(|at| &self.rows[at]);
        rows.filter(|row| row.selector().selects(case, kernel))
            .collect()
    }
}

/// How many rows a lookup would meet along with this one. `None` if `globs` does not narrow a
/// lookup down.
fn rivals(globs: &Globs, census: &Census<'_>) -> Option<usize> {
    if !globs.is_given() {
        return None;
    }
    let mut most = 0;
    for entry in globs.entries() {
        let (_, count) = census.rarest(&entry.glob)?;
        most = count.max(most);
    }
    Some(most)
}

/// A profile's rules or skips, the inherited ones first. Profiles that extend one file share its
/// rows.
#[derive(Clone, Debug)]
pub struct Rows<T> {
    /// The name of the profile that the rows are looked up for.
    profile: String,
    layers: Vec<Arc<Layer<T>>>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self::of_profile("")
    }
}

impl<T> Rows<T> {
    pub(super) fn of_profile(name: &str) -> Self {
        Self {
            profile: name.to_string(),
            layers: Vec::new(),
        }
    }
}

impl<T: Row> Rows<T> {
    pub(super) fn new(rows: Vec<T>) -> Self {
        if rows.is_empty() {
            return Self::default();
        }
        Self {
            layers: vec![Arc::new(Layer::new(rows))],
            ..Self::default()
        }
    }

    pub(super) fn append(&mut self, later: &Self) {
        self.layers.extend(later.layers.iter().cloned());
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.layers.iter().flat_map(|layer| &layer.rows)
    }

    /// The rows of each file that has any.
    pub fn by_file(&self) -> impl Iterator<Item = &[T]> {
        self.layers.iter().map(|layer| layer.rows.as_slice())
    }

    /// Every row whose `cases`, `kernel` and `op` select the trial, in the table's order.
    pub fn selecting(&self, case: &Case, kernel: &str) -> Vec<&T> {
        let layers = self.layers.iter();
        layers
            .flat_map(|layer| layer.selecting(case, kernel))
            .filter(|row| self.is_for_profile(row))
            .collect()
    }

    /// The last row that selects the trial and that `accepts` holds for.
    pub fn last(&self, case: &Case, kernel: &str, accepts: impl Fn(&T) -> bool) -> Option<&T> {
        let mut layers = self.layers.iter().rev();
        layers.find_map(|layer| {
            layer.last(case, kernel, |row| self.is_for_profile(row) && accepts(row))
        })
    }

    fn is_for_profile(&self, row: &T) -> bool {
        row.selector().profile.matches(&self.profile)
    }
}
