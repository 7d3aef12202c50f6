//! Running one kernel on new inputs. `explain`, `probe` and `propose` all get their causes and rules
//! from here.

use std::collections::HashSet;
use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::{Kernels, Replies, Reply, Request, examine};
use driftcheck::internals::suite::{Case, Profile, Suite, read_cases};
use driftcheck_cause::{
    Effort, Examined, Investigation, Observation, Oracle, Part, Response, Tried, investigate,
};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::symptom::FindingKind;

use crate::built_in::built_in_cases;
use crate::drivers::Session;
use crate::new_rule::RuleScope;
use crate::observing::context;
use crate::progress::{Activity, Ongoing};

/// One kernel and op on one profile.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub suite: &'a Suite,
    pub profile: &'a Profile,
    pub kernel: &'a str,
    pub op: &'a str,
}

struct LiveKernel<'a> {
    name: &'a str,
    session: Session,
    threads: &'a [usize],
}

fn response(reply: Reply) -> Response {
    match reply {
        Reply::Answer(answer) => Response::Answer(answer),
        Reply::Unsupported(_) => Response::Declined,
        error @ Reply::Error(_) => Response::Error(error.account()),
        crash @ (Reply::Crashed(_) | Reply::TimedOut(_)) => Response::Crash(crash.account()),
    }
}

impl Oracle for LiveKernel<'_> {
    fn run(&mut self, case: &Computation) -> Response {
        // A stray write is told as a finding, and must not end the experiments.
        let request = Request::new(case, self.name);
        response(self.session.call_in_each(&request, &case.inputs).first)
    }

    fn examine(&mut self, case: &Computation) -> Examined {
        let Replies {
            mut distinct,
            symptoms,
        } = examine(&mut self.session, case, self.name, self.threads);
        Examined {
            usual: response(distinct.remove(0)),
            others: distinct
                .into_iter()
                .filter_map(|reply| reply.into_answer().ok())
                .collect(),
            symptoms,
        }
    }
}

pub struct Probed {
    pub profile: String,
    pub kernel: String,
    pub op: String,
    pub investigation: Investigation,
    pub scope: RuleScope,
    /// The types of output of the suite's cases that the kernel declines.
    pub declined_dtypes: Vec<DType>,
    /// The ids of the cases that `--save` added.
    pub saved: Vec<String>,
}

impl Probed {
    pub fn parts(&self) -> &[Part] {
        &self.investigation.conclusions.parts
    }

    pub fn total(&self, of: fn(&Tried) -> usize) -> usize {
        self.parts()
            .iter()
            .flat_map(|part| &part.tried)
            .map(of)
            .sum()
    }
}

impl<'a> Subject<'a> {
    /// The suite's cases that the kernel runs.
    fn cases(self) -> impl Iterator<Item = &'a Case> {
        self.suite.cases.iter().filter(move |case| {
            case.op == self.op
                && case.is_for(self.kernel)
                && self.profile.binding_skip(case).is_none()
        })
    }

    fn compares_nan_bits(self, case: &Case) -> bool {
        let rules = self.profile.rules_for(case, self.kernel, None);
        rules
            .into_iter()
            .flatten()
            .any(|rule| rule.allows.limits.nan_bits)
    }

    fn excuses(self, case: &Case) -> Vec<FindingKind> {
        let rules = self
            .profile
            .rules_for(case, self.kernel, None)
            .into_iter()
            .flatten();
        rules.flat_map(|rule| rule.allows.excuses.clone()).collect()
    }

    /// `session` offers the kernel, and `given` has what it answered to the suite's cases.
    pub fn investigate(self, session: Session, given: &[Observation<'_>]) -> Result<Investigation> {
        let _ongoing = Ongoing::begin(Activity::Experimenting {
            op: self.op,
            profile: &self.profile.name,
        });
        let mut built_in = self.built_in_cases()?;
        // A suite often has copies of the built-in cases.
        let own: HashSet<&str> = self.cases().map(Case::digest).collect();
        built_in.retain(|case| !own.contains(case.digest()));
        let built_in: Vec<(&str, &Computation)> = built_in
            .iter()
            .map(|case| (case.id.as_str(), &case.computation))
            .collect();
        let mut kernel = LiveKernel {
            name: self.kernel,
            session,
            threads: &self.profile.threads,
        };
        let nan_bits = self.cases().any(|case| self.compares_nan_bits(case));
        let context = context(self.profile, Effort::Full);
        let investigation = investigate(given, &built_in, &mut kernel, nan_bits, context);
        kernel.session.finish()?;
        Ok(investigation)
    }

    fn built_in_cases(self) -> Result<Vec<Case>> {
        let Some(text) = built_in_cases().get(self.op).map(ToString::to_string) else {
            return Ok(Vec::new());
        };
        let stem = format!("built-in {}", self.op);
        read_cases(&Source::new(self.op, text), &stem, Path::new("."), &|_| {
            true
        })
    }

    /// Runs the suite's cases first. The op is built in, so they need no goldens.
    pub fn probe(self, mut session: Session) -> Result<Probed> {
        let (mut answers, mut declined, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for case in self.cases() {
            let Replies {
                mut distinct,
                symptoms,
            } = examine(&mut session, case, self.kernel, &self.profile.threads);
            match distinct.remove(0) {
                Reply::Answer(actual) => {
                    let golden = case.compute(&Behaviours::NONE);
                    answers.push((
                        case,
                        golden.expect("only built-in ops are probed"),
                        actual,
                        symptoms,
                        self.excuses(case),
                    ));
                }
                Reply::Unsupported(_) => declined.push(case),
                fault => faults.push(driftcheck_cause::Fault {
                    input: case.id.clone(),
                    account: fault.account(),
                }),
            }
        }
        let mut given = Vec::new();
        for (case, golden, actual, symptoms, excuses) in &answers {
            let observation =
                Observation::new(&case.id, case, golden, actual).with_symptoms(symptoms, excuses);
            given.push(observation.with_nan_bits(self.compares_nan_bits(case)));
        }
        let mut investigation = self.investigate(session, &given)?;
        investigation.declined += declined.len();
        investigation.faults.splice(..0, faults);
        if investigation.conclusions.parts.is_empty() {
            let first_fault = investigation.faults.first();
            let why = first_fault.map_or("it declined them all", |fault| &fault.account);
            return Err(Error::new(format!(
                "`{}` answered no case of {} on {}, so nothing was probed: {why}",
                self.kernel, self.op, self.profile.name
            )));
        }
        let outputs = declined.iter().flat_map(|case| &case.outputs);
        Ok(Probed {
            profile: self.profile.name.clone(),
            kernel: self.kernel.to_string(),
            op: self.op.to_string(),
            investigation,
            scope: RuleScope {
                nan_bits: given.iter().any(|seen| seen.nan_bits),
                ..RuleScope::on(self.profile)
            },
            declined_dtypes: outputs.map(|spec| spec.dtype).collect(),
            saved: Vec::new(),
        })
    }
}
