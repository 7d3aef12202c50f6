//! A record on disk: JSON, and usually one file for each run of a profile. docs/records.md
//! describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::kernel::{Offers, Replies, Reply};
use driftcheck::internals::suite::golden::WHOLE_UP_TO;
use driftcheck::internals::suite::{Case, Filter, Profile, Rule};
use driftcheck::internals::trial::{PeerReply, Status, Trial, allowances};
use driftcheck_core::answer::Answer;
use driftcheck_core::compare::Peer;
use driftcheck_core::digest::Digest;
use driftcheck_core::spec::Spec;
use driftcheck_core::symptom::Symptom;
use driftcheck_core::tensor::Tensor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::FileDigests;

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub profile: String,
    /// See [`profile_digest`].
    pub profile_digest: String,
    pub run: String,
    pub filter: Option<String>,
    pub environment: BTreeMap<String, String>,
    pub offers: Offers,
    /// What drivers did wrong after their answers. It stands for as long as any of the record's
    /// trials does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub driver_faults: Vec<String>,
    #[serde(default)]
    pub driver_files: FileDigests,
    pub trials: Vec<StoredTrial>,
}

impl Record {
    pub(crate) fn remove_trials(&mut self, filter: &Filter) {
        self.trials
            .retain(|trial| !filter.takes_trial(&trial.case, &trial.kernel));
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredTrial {
    pub run: String,
    pub case: String,
    pub kernel: String,
    pub case_digest: String,
    pub golden_digest: Option<String>,
    pub rule_digest: String,
    pub precision: Option<u32>,
    /// No rule asked for the precision, though the kernel's could have been measured.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unmeasured: bool,
    pub status: Status,
    pub note: Option<String>,
    reply: StoredReply,
    /// What it gave in other surroundings, where that differs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_replies: Vec<StoredReply>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    symptoms: Vec<Symptom>,
    /// What the kernels that its rules' `same_as` name gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    peers: Vec<(Peer, StoredReply)>,
}

#[derive(Clone, Serialize, Deserialize)]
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

/// A digest of what the rules allow, so that moving or rewording one outdates nothing.
pub fn rule_digest(rules: &[Option<&Rule>]) -> String {
    let mut digest = Digest::default();
    for allows in allowances(rules) {
        digest = digest.with(allows.to_string());
    }
    digest.finish()
}

/// A digest of everything in a profile that can change a reply. Rules, skips and requirements are
/// judged on reading.
pub fn profile_digest(profile: &Profile) -> String {
    let cargo = profile.cargo.as_ref();
    let cargo = cargo.map(|test| json!([test.package, test.test, test.timeout.as_secs_f64()]));
    let drivers = profile.drivers.iter();
    let drivers = drivers.map(|driver| {
        json!([
            driver.build,
            driver.command,
            driver.env,
            driver.runner,
            driver.timeout.as_secs_f64()
        ])
    });
    let launching = json!([profile.runner, cargo, Vec::from_iter(drivers)]);
    let digest = target_and_env(profile).with(launching.to_string());
    let counts = profile.threads.iter().map(usize::to_string);
    counts.fold(digest, Digest::with).finish()
}

/// Whether a record or a sweep's shard that holds `digest` was made by this profile as it is now.
pub(crate) fn is_same_profile(digest: &str, profile: &Profile) -> bool {
    // The first release digested only the target and `env`, and its records stay as fresh as they
    // were.
    digest == profile_digest(profile)
        || (profile.threads.is_empty() && digest == target_and_env(profile).finish())
}

fn target_and_env(profile: &Profile) -> Digest {
    let mut digest = Digest::default().with(&profile.target);
    for (key, value) in &profile.env {
        digest = digest.with(key).with(value);
    }
    digest
}

impl StoredReply {
    /// `golden` is the golden of the reply's case, with its digest.
    fn new(reply: &Reply, golden: Option<(&Answer, &str)>) -> Self {
        match reply {
            Reply::Answer(answer @ Answer::Outputs(_)) => Self::of_outputs(answer, golden),
            Reply::Answer(Answer::Refused(kind)) => Self::Refused(kind.clone()),
            Reply::Unsupported(why) => Self::Unsupported(why.clone()),
            Reply::Error(why) => Self::Error(why.clone()),
            Reply::Crashed(why) => Self::Crashed(why.clone()),
            Reply::TimedOut(why) => Self::TimedOut(why.clone()),
        }
    }

    fn of_outputs(answer: &Answer, golden: Option<(&Answer, &str)>) -> Self {
        let tensors = answer.tensors();
        // A rule may come to compare the bits of NaNs, so those have to be the golden's too.
        let has_bits_of = |golden: &Answer| {
            let theirs = golden.tensors().iter().map(Tensor::bytes);
            golden.refusal().is_none() && theirs.eq(tensors.iter().map(Tensor::bytes))
        };
        let (digest, is_the_golden) = match golden {
            Some((golden, digest)) if has_bits_of(golden) => (digest.to_string(), true),
            _ => (answer.digest(), false),
        };
        let is_large = tensors.iter().any(|tensor| tensor.len() > WHOLE_UP_TO);
        let encode = |tensor: &Tensor| BASE64_STANDARD.encode(tensor.bytes());
        let bytes = if is_large && is_the_golden {
            None
        } else {
            Some(tensors.iter().map(encode).collect())
        };
        Self::Outputs { digest, bytes }
    }

    fn revive(&self, case: &Case) -> Option<Reply> {
        Some(match self {
            Self::Outputs { digest, bytes } => {
                let answer = match bytes {
                    Some(bytes) => decode(&case.outputs, bytes)?,
                    None => case.golden().ok()?.clone(),
                };
                if answer.digest() != *digest {
                    return None;
                }
                Reply::Answer(answer)
            }
            Self::Refused(kind) => Reply::Answer(Answer::Refused(kind.clone())),
            Self::Unsupported(why) => Reply::Unsupported(why.clone()),
            Self::Error(why) => Reply::Error(why.clone()),
            Self::Crashed(why) => Reply::Crashed(why.clone()),
            Self::TimedOut(why) => Reply::TimedOut(why.clone()),
        })
    }

    /// Whether both are the same answer, or the same kind of reply without one.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Outputs { digest, .. }, Self::Outputs { digest: theirs, .. }) => {
                digest == theirs
            }
            (Self::Refused(kind), Self::Refused(theirs)) => kind == theirs,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl StoredTrial {
    /// `run` is the run's id, and `offers` has its kernels.
    pub fn new(trial: &Trial<'_>, run: &str, offers: &Offers) -> Self {
        let Trial { case, kernel, .. } = trial;
        let golden = case.golden().ok().zip(case.golden_digest());
        let store_peer =
            |given: &PeerReply| (given.peer.clone(), StoredReply::new(&given.reply, golden));
        Self {
            run: run.to_string(),
            case: case.id.clone(),
            kernel: kernel.clone(),
            case_digest: case.digest().to_string(),
            reply: StoredReply::new(&trial.reply, golden),
            other_replies: trial
                .other_replies
                .iter()
                .map(|reply| StoredReply::new(reply, golden))
                .collect(),
            symptoms: trial.symptoms.clone(),
            peers: trial.peers.iter().map(store_peer).collect(),
            golden_digest: case.golden_digest().map(String::from),
            rule_digest: rule_digest(&trial.rules),
            precision: trial.precision,
            unmeasured: offers.has(kernel, "abs") && !trial.profile.asks_precision(case, kernel),
            status: trial.verdict.status,
            note: trial.verdict.note.clone(),
        }
    }

    pub fn name(&self) -> String {
        format!("{}::{}", self.case, self.kernel)
    }

    /// `None` if the outputs are damaged, or were a golden that the case no longer has.
    pub fn replies(&self, case: &Case) -> Option<Replies> {
        let stored = [&self.reply].into_iter().chain(&self.other_replies);
        Some(Replies {
            distinct: stored
                .map(|reply| reply.revive(case))
                .collect::<Option<_>>()?,
            symptoms: self.symptoms.clone(),
        })
    }

    /// `None` in the same cases as for `replies`.
    pub fn peers(&self, case: &Case) -> Option<Vec<PeerReply>> {
        let revive = |(peer, reply): &(Peer, StoredReply)| {
            Some(PeerReply {
                peer: peer.clone(),
                reply: reply.revive(case)?,
            })
        };
        self.peers.iter().map(revive).collect()
    }

    /// Whether both gave the same reply to the same question, and either can stand for the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.reply.is_like(&other.reply)
            && self.case_digest == other.case_digest
            && self.status.passes() == other.status.passes()
    }

    pub(crate) fn has_reply(&self, reply: &Reply) -> bool {
        match (&self.reply, reply) {
            (StoredReply::Outputs { digest, .. }, Reply::Answer(answer)) => {
                *digest == answer.digest()
            }
            (stored, _) => stored.is_like(&StoredReply::new(reply, None)),
        }
    }
}

fn decode(specs: &[Spec], outputs: &[String]) -> Option<Answer> {
    if specs.len() != outputs.len() {
        return None;
    }
    let mut tensors = Vec::new();
    for (spec, text) in specs.iter().zip(outputs) {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        tensors.push(Tensor::from_bytes(spec.dtype, &spec.shape, &bytes)?);
    }
    Some(Answer::Outputs(tensors))
}

/// Reads a JSON file that has a `format` version.
pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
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
    let Version { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if format != FORMAT {
        return Err(place(1).error(format!(
            "this record has format version {format}, newer than {FORMAT}; upgrade driftcheck"
        )));
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}

/// The files in `folder` whose names end in `suffix`, sorted.
pub fn files(folder: &Path, suffix: &str) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(io_error(folder))? {
        let path = entry.map_err(io_error(folder))?.path();
        if path.to_string_lossy().ends_with(suffix) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
