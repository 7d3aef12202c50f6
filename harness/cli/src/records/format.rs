//! A record on disk: one JSON file for each run of a profile. docs/ci.md describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use driftcheck::internals::digest::Digest;
use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::io_error;
use driftcheck::internals::kernel::{Offers, Reply};
use driftcheck::internals::suite::golden::WHOLE_UP_TO;
use driftcheck::internals::suite::{Case, Rule};
use driftcheck::internals::tensor::{Answer, Tensor};
use driftcheck::internals::trial::{Status, Trial, allowances};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;
pub const SUFFIX: &str = ".record.json";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub profile: String,
    /// Of the target and how it is run.
    pub profile_digest: String,
    pub run: String,
    pub filter: Option<String>,
    pub environment: BTreeMap<String, String>,
    pub offers: Offers,
    pub trials: Vec<StoredTrial>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredTrial {
    pub run: String,
    pub case: String,
    pub kernel: String,
    pub case_digest: String,
    pub golden_digest: Option<String>,
    pub rule_digest: String,
    pub precision: Option<u32>,
    pub status: Status,
    pub note: Option<String>,
    reply: StoredReply,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredReply {
    /// Each output's bytes in base64. A large one that equals the golden keeps only its digest.
    Outputs {
        digest: String,
        bytes: Option<Vec<String>>,
    },
    Refused(String),
    Unsupported(String),
    Error(String),
    Crashed(String),
    TimedOut(String),
}

pub fn golden_digest(case: &Case) -> Option<String> {
    case.golden().ok().map(Answer::digest)
}

/// Of what the rules allow, so that moving or rewording one outdates nothing.
pub fn rule_digest(rules: &[Option<&Rule>]) -> String {
    allowances(rules)
        .iter()
        .fold(Digest::default(), |digest, allows| {
            digest.with(allows.to_string())
        })
        .finish()
}

impl StoredTrial {
    pub fn new(trial: &Trial<'_>, run: &str) -> Self {
        let golden_digest = golden_digest(trial.case);
        let reply = match &trial.reply {
            Reply::Answer(answer @ Answer::Outputs(tensors)) => {
                let digest = answer.digest();
                let is_kept = golden_digest.as_ref() != Some(&digest)
                    || tensors.iter().all(|tensor| tensor.len() <= WHOLE_UP_TO);
                let bytes = is_kept.then(|| {
                    tensors
                        .iter()
                        .map(|tensor| BASE64_STANDARD.encode(tensor.bytes()))
                        .collect()
                });
                StoredReply::Outputs { digest, bytes }
            }
            Reply::Answer(Answer::Refused(kind)) => StoredReply::Refused(kind.clone()),
            Reply::Unsupported(why) => StoredReply::Unsupported(why.clone()),
            Reply::Error(why) => StoredReply::Error(why.clone()),
            Reply::Crashed(why) => StoredReply::Crashed(why.clone()),
            Reply::TimedOut(why) => StoredReply::TimedOut(why.clone()),
        };
        Self {
            run: run.to_string(),
            case: trial.case.id.clone(),
            kernel: trial.kernel.clone(),
            case_digest: trial.case.digest().to_string(),
            golden_digest,
            rule_digest: rule_digest(&trial.rules),
            precision: trial.precision,
            status: trial.verdict.status,
            note: trial.verdict.note.clone(),
            reply,
        }
    }

    /// `None` if the outputs are damaged, or were a golden that the case no longer has.
    pub fn reply(&self, case: &Case) -> Option<Reply> {
        Some(match &self.reply {
            StoredReply::Outputs { digest, bytes } => {
                let tensor = |(spec, text): (&driftcheck::internals::ops::Spec, _)| {
                    Tensor::from_bytes(spec.dtype, &spec.shape, &BASE64_STANDARD.decode(text).ok()?)
                };
                let answer = match bytes {
                    Some(bytes) => Answer::Outputs(
                        case.outputs
                            .iter()
                            .zip(bytes)
                            .map(tensor)
                            .collect::<Option<_>>()?,
                    ),
                    None => case.golden().ok()?.clone(),
                };
                Reply::Answer(Some(answer).filter(|answer| answer.digest() == *digest)?)
            }
            StoredReply::Refused(kind) => Reply::Answer(Answer::Refused(kind.clone())),
            StoredReply::Unsupported(why) => Reply::Unsupported(why.clone()),
            StoredReply::Error(why) => Reply::Error(why.clone()),
            StoredReply::Crashed(why) => Reply::Crashed(why.clone()),
            StoredReply::TimedOut(why) => Reply::TimedOut(why.clone()),
        })
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.reply, &other.reply) {
            (StoredReply::Outputs { digest, .. }, StoredReply::Outputs { digest: theirs, .. }) => {
                digest == theirs
            }
            (ours, theirs) => ours == theirs,
        }
    }

    pub fn is_same_as(&self, reply: &Reply) -> bool {
        match (&self.reply, reply) {
            (StoredReply::Outputs { digest, .. }, Reply::Answer(answer)) => {
                *digest == answer.digest()
            }
            (StoredReply::Refused(kind), Reply::Answer(answer)) => answer.refusal() == Some(kind),
            (StoredReply::Unsupported(_), Reply::Unsupported(_))
            | (StoredReply::Error(_), Reply::Error(_))
            | (StoredReply::Crashed(_), Reply::Crashed(_))
            | (StoredReply::TimedOut(_), Reply::TimedOut(_)) => true,
            _ => false,
        }
    }
}

/// Reads a JSON file that has a `format` version.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let bytes = std::fs::read(path).map_err(io_error(path))?;
    let place = |line| Place {
        file: path.display().to_string(),
        line: Some(line),
    };
    let damaged = |error: serde_json::Error| {
        let state = if error.is_eof() {
            "truncated"
        } else {
            "damaged"
        };
        place(error.line()).error(format!(
            "this record is {state} ({error}); delete it and run again"
        ))
    };
    match serde_json::from_slice::<Version>(&bytes)
        .map_err(damaged)?
        .format
    {
        FORMAT => serde_json::from_slice(&bytes).map_err(damaged),
        other => Err(place(1).error(format!(
            "this record has format version {other}, newer than {FORMAT}; upgrade driftcheck"
        ))),
    }
}

/// The files in `folder` whose names end in `suffix`, sorted.
pub fn files(folder: &Path, suffix: &str) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let entries = folder.read_dir().map_err(io_error(folder))?;
    let mut paths =
        all(entries.map(|entry| entry.map(|entry| entry.path()).map_err(io_error(folder))))?;
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths.sort();
    Ok(paths)
}
