//! What a rule allows.

use std::fmt;

use super::limits::Limits;
use crate::behaviour::BehavesAs;
use crate::symptom::{FindingKind, Symptom};

/// Another trial of the same case, whose outputs stand in for the golden.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Peer {
    /// `None` is the trial's own profile.
    pub profile: Option<String>,
    /// `None` is the trial's own kernel.
    pub kernel: Option<String>,
}

impl Peer {
    /// The profile and kernel that it names for a trial of `profile` and `kernel`.
    pub fn of<'a>(&'a self, profile: &'a str, kernel: &'a str) -> (&'a str, &'a str) {
        (
            self.profile.as_deref().unwrap_or(profile),
            self.kernel.as_deref().unwrap_or(kernel),
        )
    }
}

/// As a rule spells it.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut keys = Vec::new();
        if let Some(profile) = &self.profile {
            keys.push(format!("profile = {profile:?}"));
        }
        if let Some(kernel) = &self.kernel {
            keys.push(format!("kernel = {kernel:?}"));
        }
        write!(f, "{{ {} }}", keys.join(", "))
    }
}

/// The default allows nothing, which is what a trial with no rule gets.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Allowance {
    pub limits: Limits,
    pub behaves_as: Option<BehavesAs>,
    pub same_as: Option<Peer>,
    pub known_failure: bool,
    pub unsupported: bool,
    /// The findings that do not fail a trial.
    #[serde(default)]
    pub excuses: Vec<FindingKind>,
}

impl Allowance {
    /// Each key with its value, as a rule spells it.
    pub fn settings(&self) -> Vec<String> {
        let mut settings = Vec::new();
        if let Some(behaves_as) = &self.behaves_as {
            settings.push(format!("behaves_as = {behaves_as}"));
        }
        if let Some(peer) = &self.same_as {
            settings.push(format!("same_as = {peer}"));
        }
        settings.extend(
            self.limits
                .given()
                .map(|(limit, bound)| limit.setting(bound)),
        );
        for (key, is_set) in [
            ("ignore_zero_sign", self.limits.ignore_zero_sign),
            ("nan_bits", self.limits.nan_bits),
            ("known_failure", self.known_failure),
            ("unsupported", self.unsupported),
        ] {
            if is_set {
                settings.push(format!("{key} = true"));
            }
        }
        if !self.excuses.is_empty() {
            let listed = FindingKind::EXCUSABLE
                .iter()
                .filter(|(_, kind)| self.excuses.contains(kind));
            settings.push(format!(
                "excuses = {:?}",
                Vec::from_iter(listed.map(|(name, _)| name))
            ));
        }
        settings
    }

    pub fn excuses(&self, symptom: &Symptom) -> bool {
        // Such a rule has already said that some outputs are wrong, and perhaps which.
        let states_a_fault =
            || self.known_failure || self.behaves_as.as_ref().is_some_and(BehavesAs::has_a_bug);
        self.excuses.contains(&symptom.kind())
            || (matches!(symptom, Symptom::LeavesUnwritten { .. }) && states_a_fault())
    }

    /// False for a bare known failure, which may give any wrong answer.
    pub fn bounds_values(&self) -> bool {
        !self.known_failure
            || self.behaves_as.is_some()
            || self.same_as.is_some()
            || self.limits.given().next().is_some()
    }
}

/// As a rule spells it. Records keep a digest of this text, so it must not change.
impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = self.settings();
        if settings.is_empty() {
            f.write_str("exact")
        } else {
            f.write_str(&settings.join(", "))
        }
    }
}
