//! One case on one kernel on one profile.

mod describe;
mod precision;
mod verdict;

pub use self::describe::{Rerun, element_rows};
pub use self::precision::Precisions;
pub use self::verdict::{Check, Status, Verdict};
use crate::error::{Error, Result};
use crate::kernel::{Kernels, Offers, REFERENCE, Reply, Request};
use crate::suite::{Allowance, Case, Profile, Rule};

pub struct Trial<'a> {
    pub profile: &'a Profile,
    pub case: &'a Case,
    pub kernel: String,
    /// As measured, if a rule asked.
    pub precision: Option<u32>,
    /// The rule for each output.
    pub rules: Vec<Option<&'a Rule>>,
    pub reply: Reply,
    pub verdict: Verdict,
}

pub fn allowances(rules: &[Option<&Rule>]) -> Vec<Allowance> {
    rules
        .iter()
        .map(|rule| rule.map_or_else(Allowance::default, |rule| rule.allows))
        .collect()
}

impl<'a> Trial<'a> {
    pub fn run(
        profile: &'a Profile,
        case: &'a Case,
        kernel: &str,
        kernels: &mut dyn Kernels,
        precisions: &Precisions,
    ) -> Self {
        let precision = precisions.for_trial(profile, case, kernel, kernels);
        let reply = kernels.call(&Request::new(case, kernel), &case.inputs);
        let mut trial = Self::judge(profile, case, kernel, precision, reply);
        if let Err(cause) = check_custom_reference(case, kernels) {
            trial.verdict = Verdict::failed(cause);
        }
        trial
    }

    pub fn judge(
        profile: &'a Profile,
        case: &'a Case,
        kernel: &str,
        precision: Option<u32>,
        reply: Reply,
    ) -> Self {
        let rules = profile.rules_for(case, kernel, precision);
        let verdict = match case.golden() {
            Ok(golden) => Verdict::of(case, golden, &reply, &allowances(&rules)),
            Err(cause) => Verdict::failed(cause.to_string()),
        };
        Self {
            profile,
            case,
            kernel: kernel.to_string(),
            precision,
            rules,
            reply,
            verdict,
        }
    }

    pub fn name(&self) -> String {
        format!("{}::{}", self.case.id, self.kernel)
    }
}

/// A golden that came from a user's reference must still be what that reference gives.
fn check_custom_reference(case: &Case, kernels: &mut dyn Kernels) -> Result<(), String> {
    let applies = case.golden_from.is_none() && kernels.offers().has(REFERENCE, &case.op);
    let Some(golden) = case.golden().ok().filter(|_| applies) else {
        return Ok(());
    };
    let answer = kernels
        .call(&Request::new(case, REFERENCE), &case.inputs)
        .into_answer();
    match answer.map_err(|cause| format!("the reference gave no answer: {cause}"))? {
        answer if answer.equals(golden) => Ok(()),
        _ => Err(case.needs_blessing("the golden is not what the reference gives")),
    }
}

/// What `require` lists and `offers` lacks.
pub fn missing_ops(profile: &Profile, offers: &Offers) -> Vec<String> {
    let missing = profile
        .required
        .iter()
        .filter(|(kernel, op)| !offers.has(kernel, op));
    missing
        .map(|(kernel, op)| {
            format!(
                "{} requires kernel `{kernel}` to offer {op}, and it does not",
                profile.place.file
            )
        })
        .collect()
}

/// The error for a case that would otherwise pass with nothing checked.
pub fn no_kernel(profile: &Profile, case: &Case) -> Error {
    let among = case
        .kernels
        .as_ref()
        .map_or(String::new(), |kernels| format!(" among {kernels:?}"));
    case.place.error(format!(
        "no kernel{among} offers {} on {}, so `{}` checks nothing",
        case.op, profile.name, case.id
    ))
}
