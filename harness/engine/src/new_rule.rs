//! A `[[tolerance]]` table that driftcheck suggests, ready to add to a profile.

use std::fmt;

use driftcheck::DType;
use driftcheck::internals::suite::{Profile, literal_glob, toml_string};
use driftcheck_core::compare::Allowance;

/// A longer list of cases is spread over several lines.
const LONGEST_LINE: usize = 100;

/// What a rule must say, beside its allowance, to fix some trials and to break no others.
#[derive(Clone, Default)]
pub struct RuleScope {
    /// The cases to name, if the rule is not for all of the op's.
    pub cases: Option<Vec<String>>,
    /// The types of output to name, if the rule is not for all.
    pub dtypes: Option<Vec<DType>>,
    /// The profile to name, if others would get the rule too.
    pub profile: Option<String>,
    /// The kernel declines some cases, which an earlier rule allows.
    pub unsupported: bool,
    /// An earlier rule compares the bits of NaNs.
    pub nan_bits: bool,
}

impl RuleScope {
    /// Every case on `profile`, and none on the profiles that extend it.
    pub fn on(profile: &Profile) -> Self {
        Self {
            profile: profile.is_extended.then(|| profile.name.clone()),
            ..Self::default()
        }
    }
}

pub struct NewRule<'a> {
    pub kernel: &'a str,
    pub op: &'a str,
    pub scope: &'a RuleScope,
    pub allows: Allowance,
    pub reason: String,
    pub headroom: Option<&'a str>,
}

impl NewRule<'_> {
    /// The same table for a file that lists its rules as `tolerance = [...]`.
    pub fn inline(&self) -> String {
        format!("{{ {} }}", self.settings().join(", "))
    }

    /// Each key with its value.
    fn settings(&self) -> Vec<String> {
        let mut settings = Vec::new();
        if let Some(profile) = &self.scope.profile {
            settings.push(format!("profile = {}", only(profile)));
        }
        settings.push(format!("kernel = {}", only(self.kernel)));
        settings.push(format!("op = {}", only(self.op)));
        if let Some(dtypes) = &self.scope.dtypes {
            let names: Vec<&str> = dtypes.iter().map(|dtype| dtype.name()).collect();
            settings.push(format!("dtype = {names:?}"));
        }
        if let Some(cases) = &self.scope.cases {
            settings.push(cases_setting(cases));
        }
        let mut allows = self.allows.clone();
        allows.limits.nan_bits |= self.scope.nan_bits;
        allows.unsupported |= self.scope.unsupported;
        settings.extend(allows.settings());
        settings.push(format!("reason = {}", toml_string(&self.reason)));
        if let Some(headroom) = self.headroom {
            settings.push(format!("headroom = {}", toml_string(headroom)));
        }
        settings
    }
}

impl fmt::Display for NewRule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[[tolerance]]\n{}", self.settings().join("\n"))
    }
}

/// A quoted glob that matches `name` and nothing else.
fn only(name: &str) -> String {
    toml_string(&literal_glob(name))
}

fn cases_setting(ids: &[String]) -> String {
    let globs: Vec<String> = ids.iter().map(|id| only(id)).collect();
    let on_one_line = format!("cases = [{}]", globs.join(", "));
    if on_one_line.len() <= LONGEST_LINE {
        return on_one_line;
    }
    let mut lines: Vec<String> = Vec::new();
    for glob in globs {
        match lines.last_mut() {
            Some(line) if line.len() + glob.len() + 2 <= LONGEST_LINE => {
                *line += &format!(" {glob},");
            }
            _ => lines.push(format!("    {glob},")),
        }
    }
    format!("cases = [\n{}\n]", lines.join("\n"))
}
