//! The arguments of the commands that run one kernel on one case at a time.

use std::slice;

use driftcheck::internals::error::{Result, all};
use driftcheck::internals::suite::{Case, Filter, Suite};
use itertools::Itertools;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::ProfileArgs;
use crate::drivers::Session;
use crate::terminal;

#[derive(clap::Args)]
pub struct TestArgs {
    /// A case's id, which means that case alone, or else a filter; there may be several
    #[arg(value_name = "CASE", required = true)]
    cases: Vec<String>,
    /// The kernel to run
    #[arg(long)]
    pub kernel: String,
    #[command(flatten)]
    pub profiles: ProfileArgs,
}

impl TestArgs {
    /// If a single id was given, the suite has just that case.
    pub fn load(&self, context: &Context) -> Result<Suite> {
        if let [id] = &self.cases[..] {
            let part = Suite::load_part(&context.folder()?, Some(id))?;
            if !part.cases.is_empty() {
                return Ok(part);
            }
        }
        context.suite()
    }

    /// The chosen cases, each once.
    pub fn cases<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Case>> {
        let by_term = all(self.cases.iter().map(|term| self.chosen_by(term, suite)))?;
        let cases = by_term.into_iter().flatten();
        Ok(cases.unique_by(|case| &case.id).collect())
    }

    fn chosen_by<'a>(&self, term: &String, suite: &'a Suite) -> Result<Vec<&'a Case>> {
        let unknown = match suite.case(term) {
            Ok(case) => return Ok(vec![case]),
            Err(error) => error,
        };
        let filter = Filter::new(slice::from_ref(term), false);
        let is_taken =
            |case: &&Case| case.is_for(&self.kernel) && filter.takes_trial(&case.id, &self.kernel);
        let taken: Vec<&Case> = suite.cases.iter().filter(is_taken).collect();
        if taken.is_empty() {
            Err(unknown)
        } else {
            Ok(taken)
        }
    }

    /// Whether the case was asked for by its id, and not merely matched by a filter.
    pub fn names(&self, case: &Case) -> bool {
        self.cases.contains(&case.id)
    }

    /// Whether the kernel is in `session`. A profile that was asked for by name must have it.
    pub fn is_offered(&self, session: &Session, op: &str) -> Result<bool> {
        match session.require(&self.kernel, op) {
            Err(error) if self.profiles.are_named() => Err(error),
            found => Ok(found.is_ok()),
        }
    }

    /// Does `work` for each of `cases`, and joins what comes of it. `None` if nothing does.
    ///
    /// For a single id, the JSON is that case's own. Otherwise it is a list under `json_key`.
    pub fn for_each(
        &self,
        cases: &[&Case],
        context: &Context,
        json_key: &str,
        work: impl Fn(&Case) -> Result<Option<Outcome>>,
    ) -> Result<Option<Outcome>> {
        if let ([case], [_]) = (cases, &self.cases[..])
            && self.names(case)
        {
            return work(case);
        }
        let mut lines: Vec<String> = Vec::new();
        let mut list = Vec::new();
        let mut passed = true;
        for case in cases {
            let result = work(case);
            // One case's error must not hide what the earlier ones found.
            if result.is_err() && !context.json && !lines.is_empty() {
                terminal::print(&lines.join("\n"))?;
            }
            if let Some(outcome) = result? {
                lines.extend(outcome.lines);
                list.push(outcome.json);
                passed &= outcome.passed;
            }
        }
        Ok((!list.is_empty()).then(|| Outcome {
            lines,
            json: json!({ json_key: Value::Array(list) }),
            passed,
        }))
    }
}
