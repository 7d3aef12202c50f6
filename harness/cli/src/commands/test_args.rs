//! The arguments of the commands that run one kernel on one case at a time.

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, Suite};
use driftcheck_engine::chosen::ChosenKernel;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::{LaunchArgs, ProfileArgs};
use crate::terminal;

#[derive(clap::Args)]
pub struct TestArgs {
    /// A case's id, which means that case alone, or else a filter; there may be several
    #[arg(value_name = "CASE", required = true)]
    pub cases: Vec<String>,
    /// The kernel to run
    #[arg(long)]
    kernel: String,
    #[command(flatten)]
    profiles: ProfileArgs,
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

    pub fn kernel<'a>(
        &'a self,
        suite: &'a Suite,
        launch: &LaunchArgs,
        context: &Context,
    ) -> Result<ChosenKernel<'a>> {
        Ok(ChosenKernel {
            suite,
            name: &self.kernel,
            profiles: self.profiles.to_run(suite, launch.get(), context)?,
            launch: launch.get(),
        })
    }

    /// Whether the case was asked for by its id, and not merely matched by a filter.
    pub fn names(&self, case: &Case) -> bool {
        self.cases.contains(&case.id)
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
