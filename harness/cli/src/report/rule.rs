//! A whole `[[tolerance]]` table, ready to append to a profile.

use std::fmt;

use driftcheck::internals::suite::{literal_glob, toml_string};
use driftcheck_core::compare::Allowance;

use crate::analysis::explain::RuleScope;

pub struct RuleText<'a> {
    pub kernel: &'a str,
    pub op: &'a str,
    pub scope: &'a RuleScope,
    pub allows: Allowance,
    pub reason: String,
    pub headroom: Option<&'a str>,
}

impl fmt::Display for RuleText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let only = |name: &str| toml_string(&literal_glob(name));
        let mut lines = vec!["[[tolerance]]".to_string()];
        if let Some(profile) = &self.scope.profile {
            lines.push(format!("profile = {}", only(profile)));
        }
        lines.push(format!("kernel = {}", only(self.kernel)));
        lines.push(format!("op = {}", toml_string(self.op)));
        if let Some(dtypes) = &self.scope.dtypes {
            let names: Vec<&str> = dtypes.iter().map(|dtype| dtype.name()).collect();
            lines.push(format!("dtype = {names:?}"));
        }
        if let Some(cases) = &self.scope.cases {
            let cases: Vec<String> = cases.iter().map(|id| only(id)).collect();
            lines.push(format!("cases = [{}]", cases.join(", ")));
        }
        let mut allows = self.allows.clone();
        allows.limits.nan_bits = self.scope.nan_bits;
        allows.unsupported = self.scope.unsupported;
        lines.extend(allows.settings());
        lines.push(format!("reason = {}", toml_string(&self.reason)));
        if let Some(headroom) = self.headroom {
            lines.push(format!("headroom = {}", toml_string(headroom)));
        }
        f.write_str(&lines.join("\n"))
    }
}
