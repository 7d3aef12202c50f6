//! A profile: a target, how to run it, and its tolerance table.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use driftcheck_core::compare::Peer;

use super::selection::{Row, Rows};
use super::skip::Skip;
use super::{Case, Rule};
use crate::emulation::Start;
use crate::error::Place;
use crate::targets::host;

/// A skip holds for every kernel, so any name will do to look one up.
const ANY_KERNEL: &str = "";

/// Drivers find the profile's `runtime` table here, as a JSON object of strings.
pub(super) const RUNTIME_VARIABLE: &str = "DRIFTCHECK_RUNTIME";

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub place: Place,
    pub target: String,
    pub is_default: bool,
    /// Whether another profile inherits its rules.
    pub is_extended: bool,
    pub runner: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The thread counts other than one that each trial is run with too.
    pub threads: Vec<usize>,
    pub cargo: Option<CargoTest>,
    /// What `require` lists, as pairs of a kernel and an op.
    pub required: Vec<(String, String)>,
    pub drivers: Vec<DriverSpec>,
    pub rules: Rows<Rule>,
    /// Whether any rule selects by `precision`.
    pub(super) has_precision_rule: bool,
    /// Whether any rule has `same_as`.
    pub(super) has_peer_rule: bool,
    pub(super) skips: Rows<Skip>,
    /// The profile on which `driftcheck bless` runs registered references. It may be this one.
    pub reference_profile: String,
}

#[derive(Clone, Debug)]
pub struct CargoTest {
    pub package: Option<String>,
    pub test: String,
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct DriverSpec {
    pub place: Place,
    pub build: Option<Vec<String>>,
    pub command: Vec<String>,
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
    /// Takes the place of the profile's runner.
    pub runner: Option<Vec<String>>,
}

impl Profile {
    /// A profile with no rules. A test binary runs under it when no profile is for its target.
    pub fn exact(target: &str) -> Self {
        Self {
            name: target.to_string(),
            place: Place::file("arch-configs"),
            target: target.to_string(),
            is_default: false,
            is_extended: false,
            runner: Vec::new(),
            env: BTreeMap::new(),
            threads: Vec::new(),
            cargo: None,
            required: Vec::new(),
            drivers: Vec::new(),
            rules: Rows::default(),
            has_precision_rule: false,
            has_peer_rule: false,
            skips: Rows::default(),
            reference_profile: target.to_string(),
        }
    }

    /// The rule for each of the case's outputs. A case with no outputs still gets one place in the
    /// list.
    pub fn rules_for(
        &self,
        case: &Case,
        kernel: &str,
        precision: Option<u32>,
    ) -> Vec<Option<&Rule>> {
        let winner = |index| {
            let output = case.outputs.get(index);
            let fits = |rule: &Rule| {
                // A trial always equals itself, so such a rule would check nothing.
                let is_itself = |peer: &Peer| peer.of(&self.name, kernel) == (&self.name, kernel);
                let names_itself = rule.allows.same_as.as_ref().is_some_and(is_itself);
                !names_itself && rule.fits_output(case, output, precision)
            };
            self.rules.last(case, kernel, fits)
        };
        (0..case.outputs.len().max(1)).map(winner).collect()
    }

    /// What the `same_as` of the trial's rules name, each once.
    pub fn peers_for(&self, case: &Case, kernel: &str, precision: Option<u32>) -> BTreeSet<&Peer> {
        if !self.has_peer_rule {
            return BTreeSet::new();
        }
        let rules = self.rules_for(case, kernel, precision).into_iter();
        rules
            .filter_map(|rule| rule?.allows.same_as.as_ref())
            .collect()
    }

    /// Whether the trial's rule may depend on the kernel's measured precision.
    pub fn asks_precision(&self, case: &Case, kernel: &str) -> bool {
        let has_precision = |rule: &Rule| rule.precision.is_some();
        self.has_precision_rule && self.rules.last(case, kernel, has_precision).is_some()
    }

    /// Whether `require` lists the case's op for a kernel that may run the case.
    pub(crate) fn requires_kernel_for(&self, case: &Case) -> bool {
        let mut required = self.required.iter();
        required.any(|(kernel, op)| *op == case.op && case.is_for(kernel))
    }

    /// Whether a skip covers the case, so that it need not have a kernel.
    pub fn skips(&self, case: &Case) -> bool {
        self.skips.last(case, ANY_KERNEL, |_| true).is_some()
    }

    /// The skip that keeps the case from running even if a kernel offers it.
    ///
    /// A skip by `op` alone gives way to a kernel if it is inherited, since a shared table skips
    /// what only some of its profiles lack. It also gives way if `require` lists the op.
    pub fn binding_skip(&self, case: &Case) -> Option<&Skip> {
        self.skips.last(case, ANY_KERNEL, |skip| {
            let is_own = skip.place.file == self.place.file;
            skip.selector().cases.is_given() || (is_own && !self.requires_kernel_for(case))
        })
    }

    pub(super) fn skips_of(&self, case: &Case) -> Vec<&Skip> {
        self.skips.selecting(case, ANY_KERNEL)
    }

    /// Its `runtime` table, if it has one.
    pub fn runtime_options(&self) -> Option<BTreeMap<String, String>> {
        serde_json::from_str(self.env.get(RUNTIME_VARIABLE)?).ok()
    }

    /// How the profile starts a program that has no runner or `env` of its own.
    pub fn start(&self) -> Start<'_> {
        Start {
            target: &self.target,
            runner: &self.runner,
            command: &[],
            env: &self.env,
        }
    }

    /// What `ask` says of the way that each of the profile's programs is started.
    fn of_each_start<T: Ord>(&self, ask: impl Fn(Start<'_>) -> T) -> BTreeSet<T> {
        let mut answers = BTreeSet::new();
        if self.cargo.is_some() || self.drivers.is_empty() {
            answers.insert(ask(self.start()));
        }
        for driver in &self.drivers {
            let mut env = self.env.clone();
            env.extend(driver.env.clone());
            answers.insert(ask(Start {
                target: &self.target,
                runner: driver.runner.as_ref().unwrap_or(&self.runner),
                command: &driver.command,
                env: &env,
            }));
        }
        answers
    }

    /// Whether all its programs run on this machine, natively or under qemu.
    pub fn runs_locally(&self) -> bool {
        !self
            .of_each_start(|start| start.passes_on_variable())
            .contains(&false)
    }

    /// The CPU that is emulated on `host` for the profile's programs, if they all have the same one.
    pub fn emulated_cpu(&self, host: &str) -> Option<String> {
        let mut cpus = self.of_each_start(|start| start.emulated_cpu(host).map(String::from));
        let first = cpus.pop_first()?;
        first.filter(|_| cpus.is_empty())
    }

    /// The name, and the CPU if it is emulated.
    pub fn label(&self) -> String {
        match self.emulated_cpu(host()) {
            Some(cpu) => format!("{} (qemu {cpu})", self.name),
            None => self.name.clone(),
        }
    }
}
