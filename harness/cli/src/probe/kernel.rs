//! Probing one kernel for one op, on one profile.

use std::collections::{BTreeMap, HashSet};

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::{Case, Profile, Suite};
use driftcheck_core::draft::Draft;

use super::lab::Lab;
use super::part::Part;
use super::paths::probe_parts;
use crate::analysis::explain::is_x86;
use crate::drivers::Session;
use crate::new_rule::RuleScope;
use crate::terminal;

pub struct Probed {
    pub profile: String,
    pub kernel: String,
    pub op: String,
    pub parts: Vec<Part>,
    pub declined: usize,
    /// What happened on each input that made the kernel fail, crash or hang.
    pub faults: Vec<String>,
    pub scope: RuleScope,
    /// The ids of the cases that `--save` added.
    pub saved: Vec<String>,
}

/// The cases that new inputs are modelled on.
#[derive(Default)]
struct Origins<'a> {
    own: Vec<&'a Case>,
    built_in: Vec<&'a Case>,
}

/// `session` offers the kernel on `profile`, and `built_in` has the built-in cases of `op`.
pub fn probe_kernel(
    suite: &Suite,
    profile: &Profile,
    mut session: Session,
    kernel: &str,
    op: &str,
    built_in: &[Case],
) -> Result<Probed> {
    let _spinner = terminal::progress(format!("probing {op} on {}", profile.name), None);
    let is_run =
        |case: &&Case| case.op == op && case.is_for(kernel) && profile.binding_skip(case).is_none();
    let own: Vec<&Case> = suite.cases.iter().filter(is_run).collect();
    let nan_bits = own.iter().any(|case| {
        let mut rules = profile.rules_for(case, kernel, None).into_iter().flatten();
        rules.any(|rule| rule.allows.limits.nan_bits)
    });

    let mut probed = Probed {
        profile: profile.name.clone(),
        kernel: kernel.to_string(),
        op: op.to_string(),
        parts: Vec::new(),
        declined: 0,
        faults: Vec::new(),
        scope: RuleScope {
            nan_bits,
            ..RuleScope::on(profile)
        },
        saved: Vec::new(),
    };
    for origins in by_kind(&own, built_in).values() {
        let mut lab = Lab::new(kernel, &mut session, nan_bits);
        run_cases(&mut lab, &origins.own)?;
        probed.scope.unsupported |= lab.declined > 0;
        run_cases(&mut lab, &origins.built_in)?;
        if !lab.experiments.is_empty() {
            probed.parts.extend(probe_parts(&mut lab, is_x86(profile)));
        }
        probed.declined += lab.declined;
        probed.faults.extend(lab.faults);
    }
    if probed.parts.is_empty() {
        let first_fault = probed.faults.first();
        let why = first_fault.map_or("it declined them all", String::as_str);
        return Err(Error::new(format!(
            "`{kernel}` answered no case of {op} on {}, so nothing was probed: {why}",
            profile.name
        )));
    }
    session.finish()?;
    Ok(probed)
}

/// Cases that sum floats are kept apart by their output's type. All others are of one kind.
fn by_kind<'a>(
    own: &[&'a Case],
    built_in: &'a [Case],
) -> BTreeMap<Option<&'static str>, Origins<'a>> {
    let kind_of = |case: &Case| case.sum_scales().map(|_| case.outputs[0].dtype.name());
    let mut kinds: BTreeMap<_, Origins<'_>> = BTreeMap::new();
    // A suite often has copies of the built-in cases.
    let mut seen = HashSet::new();
    for &case in own.iter().filter(|case| seen.insert(case.digest())) {
        kinds.entry(kind_of(case)).or_default().own.push(case);
    }
    for case in built_in.iter().filter(|case| seen.insert(case.digest())) {
        kinds.entry(kind_of(case)).or_default().built_in.push(case);
    }
    kinds
}

fn run_cases(lab: &mut Lab<'_>, cases: &[&Case]) -> Result<()> {
    for case in cases {
        let draft = Draft::of(case);
        let copy = draft.build().map_err(Error::new)?;
        lab.run(case.id.clone(), draft, copy);
    }
    Ok(())
}
