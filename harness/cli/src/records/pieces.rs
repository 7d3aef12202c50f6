//! A large run is stored in several files, each with a table of contents at its start. A later run
//! of a few cases then rewrites only the file that has them.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use driftcheck::internals::suite::Filter;
use driftcheck::internals::trial::Trial;
use serde::{Deserialize, Serialize};

const TRIALS_PER_FILE: usize = 2500;
/// How a record starts if it has `Contents`, which is its first field.
const OPENING: &[u8] = br#"{"contents":"#;

/// Which trials a file may hold.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contents {
    kernels: Vec<String>,
    ranges: Vec<NameRange>,
}

/// The cases of one case file whose names sort from `first` to `last`.
#[derive(Clone, Serialize, Deserialize)]
struct NameRange {
    stem: String,
    first: String,
    last: String,
}

/// One file's share of a run.
pub struct Piece<'a> {
    /// `None` if the run fits in one file.
    pub contents: Option<Contents>,
    pub trials: Vec<&'a Trial<'a>>,
}

/// At least one piece, even if there are no trials.
pub fn split<'a>(mut trials: Vec<&'a Trial<'a>>) -> Vec<Piece<'a>> {
    if trials.len() <= TRIALS_PER_FILE {
        let contents = None;
        return vec![Piece { contents, trials }];
    }
    trials.sort_by_key(|trial| (trial.case.stem(), &trial.case.name));
    let piece = |trials: &[&'a Trial<'a>]| Piece {
        contents: Some(Contents::of(trials)),
        trials: trials.to_vec(),
    };
    trials.chunks(TRIALS_PER_FILE).map(piece).collect()
}

impl Contents {
    /// `trials` are sorted by their cases' files and names.
    fn of(trials: &[&Trial<'_>]) -> Self {
        let mut kernels: Vec<&String> = trials.iter().map(|trial| &trial.kernel).collect();
        kernels.sort();
        kernels.dedup();
        let by_file = trials.chunk_by(|a, b| a.case.stem() == b.case.stem());
        let ranges = by_file.map(|trials| NameRange {
            stem: trials[0].case.stem().to_string(),
            first: trials[0].case.name.clone(),
            last: trials[trials.len() - 1].case.name.clone(),
        });
        Self {
            kernels: kernels.into_iter().cloned().collect(),
            ranges: ranges.collect(),
        }
    }

    /// Reads no more of the record at `path` than its contents. `None` if it has none.
    pub fn peek(path: &Path) -> Option<Self> {
        let mut file = BufReader::new(File::open(path).ok()?);
        let mut opening = [0; OPENING.len()];
        file.read_exact(&mut opening).ok()?;
        if opening != OPENING {
            return None;
        }
        Self::deserialize(&mut serde_json::Deserializer::from_reader(file)).ok()
    }

    /// Whether `filter` is sure to take none of the file's trials.
    pub fn rule_out(&self, filter: &Filter) -> bool {
        let Some(part) = filter.part() else {
            return false;
        };
        let may_take = |it: &NameRange| part.may_take_between(&it.stem, &it.first, &it.last);
        !self.kernels.iter().any(|it| filter.may_match_from_name(it))
            && !self.ranges.iter().any(may_take)
    }
}
