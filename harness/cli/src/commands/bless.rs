use std::collections::hash_map::{Entry, HashMap};

use driftcheck::internals::bless::{Blessing, Kind, refuse_under_ci};
use driftcheck::internals::build_facts::{TRIPLE, architecture};
use driftcheck::internals::error::{Error, Result, count};
use driftcheck::internals::kernel::{Kernels, REFERENCE, Request};
use driftcheck::internals::suite::{Case, Filter, Profile, Suite};
use driftcheck::internals::tensor::Answer;
use serde_json::json;

use super::{Context, Outcome};
use crate::drivers::{Launch, Session};
use crate::terminal::{GREEN, RED, YELLOW, paint};

/// Regenerate goldens, and say what moved
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck bless\n  driftcheck bless quantize::ties\n  driftcheck bless --check"
)]
pub struct Args {
    /// Part of a case's id, or a glob for all of it
    filter: Option<String>,
    /// Write nothing, and exit 1 if anything would change
    #[arg(long)]
    check: bool,
}

/// The kernels that some goldens come from, started only when one is needed.
struct Sources<'a> {
    suite: &'a Suite,
    sessions: HashMap<&'a str, Session>,
}

impl<'a> Sources<'a> {
    fn call(
        &mut self,
        profile: &'a Profile,
        kernel: &str,
        case: &Case,
    ) -> Result<Option<Result<Answer, String>>> {
        let session = match self.sessions.entry(&profile.name) {
            Entry::Occupied(started) => started.into_mut(),
            Entry::Vacant(slot) => slot.insert(
                Launch::default()
                    .build(&self.suite.root, profile)?
                    .start()?,
            ),
        };
        let is_offered = session.offers().has(kernel, &case.op);
        Ok(is_offered.then(|| {
            session
                .call(&Request::new(case, kernel), &case.inputs)
                .into_answer()
        }))
    }

    fn ask(&mut self, case: &Case) -> Result<Option<Result<Answer, String>>> {
        if let Some(from) = &case.golden_from {
            let profile = self
                .suite
                .profile(&from.profile)
                .map_err(|error| case.place.error(&error.problems[0]))?;
            let missing = || {
                case.place.error(format!(
                    "profile {} has no kernel `{}` for {}",
                    from.profile, from.kernel, case.op
                ))
            };
            return self
                .call(profile, &from.kernel, case)?
                .ok_or_else(missing)
                .map(Some);
        }
        // A reference gives the same bits everywhere, so the profile that is cheapest to run will do.
        let cheapest = self.suite.profiles.iter().min_by_key(|profile| {
            (
                architecture(&profile.target) != architecture(TRIPLE),
                !profile.is_default,
            )
        });
        cheapest
            .filter(|_| case.own_answer().is_none())
            .map_or(Ok(None), |profile| self.call(profile, REFERENCE, case))
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    if !args.check {
        refuse_under_ci()?;
    }
    let (suite, filter) = (context.suite()?, Filter::new(args.filter.as_deref()));
    let is_chosen = |case: &Case| case.included_from.is_none() && filter.takes_case(&case.id);
    let chosen = suite.cases.iter().filter(|case| is_chosen(case)).count();
    if let Some(text) = filter.text().filter(|_| chosen == 0) {
        return Err(Error::new(format!(
            "the filter `{text}` matches no case of this suite's own"
        )));
    }

    let only = filter.text().map(|_| &is_chosen as &dyn Fn(&Case) -> bool);
    let mut sources = Sources {
        suite: &suite,
        sessions: HashMap::new(),
    };
    let changes = Blessing {
        suite: &suite,
        only,
        check: args.check,
    }
    .run(&mut |case| sources.ask(case))?;

    let failed = changes
        .iter()
        .filter(|change| change.kind == Kind::Failed)
        .count();
    let style = |kind| match kind {
        Kind::Added => GREEN,
        Kind::Changed | Kind::Removed => YELLOW,
        Kind::Failed => RED,
    };
    let mut lines: Vec<String> = changes
        .iter()
        .map(|change| paint(style(change.kind), change))
        .collect();
    let (cases, moved) = (
        count(chosen, "case"),
        count(changes.len() - failed, "golden"),
    );
    lines.push(match changes.len() {
        0 => format!("{cases}; every golden is up to date"),
        _ if args.check => {
            format!("{cases}; `driftcheck bless` would change {moved}; {failed} failed")
        }
        _ => format!("{cases}; changed {moved}; {failed} failed"),
    });
    let passed = failed == 0 && (!args.check || changes.is_empty());
    Ok(Outcome {
        lines,
        json: json!({ "cases": chosen, "changes": changes }),
        passed,
    })
}
