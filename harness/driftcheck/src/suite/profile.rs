//! A file in `arch-configs/`: a target, how to run it, and its tolerance table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::{Case, Globs, Rule};
use crate::build_facts::BUILD_HOST;
use crate::document::{Node, Source};
use crate::emulation::Start;
use crate::error::{Place, Result, all, both, unknown};
use crate::files::toml_stems;
use crate::ops;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub place: Place,
    pub target: String,
    pub is_default: bool,
    pub runner: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cargo: Option<CargoTest>,
    /// Kernel and op.
    pub required: Vec<(String, String)>,
    pub drivers: Vec<DriverSpec>,
    pub rules: Vec<Rule>,
    skips: Vec<Skip>,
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
    /// In place of the profile's.
    pub runner: Option<Vec<String>>,
}

/// Cases that are meant to have no kernel on this profile.
#[derive(Clone, Debug)]
struct Skip {
    cases: Globs,
    op: Globs,
}

impl Profile {
    /// What a test binary runs under when no profile is for its target.
    pub fn exact(target: &str) -> Self {
        Self {
            name: target.to_string(),
            place: Place::file("arch-configs"),
            target: target.to_string(),
            is_default: false,
            runner: Vec::new(),
            env: BTreeMap::new(),
            cargo: None,
            required: Vec::new(),
            drivers: Vec::new(),
            rules: Vec::new(),
            skips: Vec::new(),
        }
    }

    /// The rule for each of the case's outputs. A case with no outputs still gets one place.
    pub fn rules_for(
        &self,
        case: &Case,
        kernel: &str,
        precision: Option<u32>,
    ) -> Vec<Option<&Rule>> {
        let winner = |output| {
            self.rules
                .iter()
                .rfind(|rule| rule.matches(case, kernel, output, precision))
        };
        (0..case.outputs.len().max(1))
            .map(|index| winner(case.outputs.get(index)))
            .collect()
    }

    pub fn skips(&self, case: &Case) -> bool {
        self.skips
            .iter()
            .any(|skip| skip.cases.matches(&case.id) && skip.op.matches(&case.op))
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

    /// The CPU that is emulated for the profile's programs, if they all have the same one.
    fn emulated_cpu(&self) -> Option<String> {
        let mut cpus = BTreeSet::new();
        if self.cargo.is_some() || self.drivers.is_empty() {
            cpus.insert(self.start().emulated_cpu(BUILD_HOST).map(String::from));
        }
        for driver in &self.drivers {
            let mut env = self.env.clone();
            env.extend(driver.env.clone());
            let start = Start {
                target: &self.target,
                runner: driver.runner.as_ref().unwrap_or(&self.runner),
                command: &driver.command,
                env: &env,
            };
            cpus.insert(start.emulated_cpu(BUILD_HOST).map(String::from));
        }
        let first = cpus.pop_first()?;
        first.filter(|_| cpus.is_empty())
    }

    /// The name, and the CPU if it is emulated.
    pub fn label(&self) -> String {
        match self.emulated_cpu() {
            Some(cpu) => format!("{} (qemu {cpu})", self.name),
            None => self.name.clone(),
        }
    }
}

/// One file's own settings.
struct Layer {
    own: Profile,
    extends: Option<(String, Place)>,
    sets_runner: bool,
}

fn read_command(node: Node<'_>) -> Result<Vec<String>> {
    Some(node.list(Node::string)?)
        .filter(|words| !words.is_empty())
        .ok_or_else(|| node.expected("a program and its arguments"))
}

fn read_env(table: Node<'_>) -> Result<BTreeMap<String, String>> {
    let entries = table.optional("env", Node::entries)?.unwrap_or_default();
    entries
        .into_iter()
        .map(|entry| Ok((entry.key().to_string(), entry.string()?)))
        .collect()
}

fn read_timeout(table: Node<'_>) -> Result<Duration> {
    let timeout = table.optional("timeout", |node| match node.amount()? {
        seconds if seconds > 0.0 && seconds <= 1e6 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(node.expected("above 0 and at most 1000000 seconds")),
    })?;
    Ok(timeout.unwrap_or(DEFAULT_TIMEOUT))
}

fn read_driver(table: Node<'_>) -> Result<DriverSpec> {
    table.table(&["build", "command", "timeout", "env", "runner"])?;
    Ok(DriverSpec {
        place: table.place(),
        build: table.optional("build", read_command)?,
        command: read_command(table.require("command")?)?,
        timeout: read_timeout(table)?,
        env: read_env(table)?,
        runner: table.optional("runner", |node| node.list(Node::string))?,
    })
}

fn read_cargo(table: Node<'_>) -> Result<CargoTest> {
    table.table(&["package", "test", "timeout"])?;
    let (package, test) = (
        table.optional("package", Node::string)?,
        table.require("test")?.string()?,
    );
    Ok(CargoTest {
        package,
        test,
        timeout: read_timeout(table)?,
    })
}

fn read_required(table: Node<'_>) -> Result<Vec<(String, String)>> {
    let pair = |op: Node<'_>| {
        ops::find(op.str()?).map_err(|cause| op.error(cause))?;
        Ok((op.key().to_string(), op.string()?))
    };
    Ok(all(table
        .entries()?
        .into_iter()
        .map(|kernel| kernel.one_or_list(pair)))?
    .concat())
}

fn read_skip(table: Node<'_>) -> Result<Skip> {
    table
        .table(&["cases", "op", "reason"])?
        .require("reason")?
        .sentence()?;
    let skip = Skip {
        cases: Globs::read(table, "cases")?,
        op: Globs::read_names(table, "op", |op| ops::find(op).map(drop))?,
    };
    if skip.cases.is_given() || skip.op.is_given() {
        Ok(skip)
    } else {
        Err(table.error("a skip needs `cases` or `op`"))
    }
}

fn read_layer(root: &Path, name: &str) -> Result<Layer> {
    let file = format!("arch-configs/{name}.toml");
    Source::read(&root.join(&file), &file)?.parse(|top| {
        top.table(&[
            "target",
            "default",
            "extends",
            "runner",
            "env",
            "cargo",
            "require",
            "driver",
            "tolerance",
            "skip",
        ])?;
        let sections = both(
            top.sections("driver", read_driver),
            top.sections("skip", read_skip),
        );
        let ((drivers, skips), rules) = both(sections, top.sections("tolerance", Rule::read))?;
        let own = Profile {
            name: name.to_string(),
            place: Place {
                file: file.clone(),
                line: Some(1),
            },
            target: top.optional("target", Node::sentence)?.unwrap_or_default(),
            is_default: top.flag("default")?,
            runner: top
                .optional("runner", |node| node.list(Node::string))?
                .unwrap_or_default(),
            env: read_env(top)?,
            cargo: top.optional("cargo", read_cargo)?,
            required: top.optional("require", read_required)?.unwrap_or_default(),
            drivers,
            rules,
            skips,
        };
        let extends = top.optional("extends", |node| Ok((node.string()?, node.place())))?;
        Ok(Layer {
            own,
            extends,
            sets_runner: top.get("runner").is_some(),
        })
    })
}

fn resolve(layer: &Layer, layers: &[Layer]) -> Result<Profile> {
    let mut chain = vec![layer];
    while let Some((parent, place)) = &chain[chain.len() - 1].extends {
        let names: Vec<&str> = chain.iter().map(|layer| layer.own.name.as_str()).collect();
        if names.contains(&parent.as_str()) {
            return Err(place.error(format!(
                "`extends` makes a cycle: {} -> {parent}",
                names.join(" -> ")
            )));
        }
        let found = layers.iter().find(|layer| layer.own.name == *parent);
        let known = layers.iter().map(|layer| layer.own.name.as_str());
        chain.push(found.ok_or_else(|| place.error(unknown("profile", parent, known)))?);
    }
    let Profile {
        name,
        place,
        is_default,
        ..
    } = layer.own.clone();
    let mut profile = Profile {
        name,
        place,
        is_default,
        ..Profile::exact("")
    };
    for Layer {
        own, sets_runner, ..
    } in chain.into_iter().rev()
    {
        let own = own.clone();
        if !own.target.is_empty() {
            profile.target = own.target;
        }
        if *sets_runner {
            profile.runner = own.runner;
        }
        profile.cargo = own.cargo.or(profile.cargo);
        profile.env.extend(own.env);
        profile.required.extend(own.required);
        profile.drivers.extend(own.drivers);
        profile.rules.extend(own.rules);
        profile.skips.extend(own.skips);
    }
    Ok(profile)
}

/// The profiles that can run, x86 first. A file with no target is only a table for others to extend.
pub(super) fn read_all(root: &Path) -> Result<Vec<Profile>> {
    let layers = all(toml_stems(&root.join("arch-configs"))?
        .iter()
        .map(|name| read_layer(root, name)))?;
    let is_extended = |name: &str| {
        layers.iter().any(|layer| {
            layer
                .extends
                .as_ref()
                .is_some_and(|(parent, _)| parent == name)
        })
    };
    let mut profiles = all(layers.iter().map(|layer| match resolve(layer, &layers)? {
        profile if profile.target.is_empty() && !is_extended(&profile.name) => {
            Err(profile.place.error("`target` is missing"))
        }
        profile => Ok(profile),
    }))?;
    profiles.retain(|profile| !profile.target.is_empty());
    profiles.sort_by_key(|profile| !profile.target.starts_with("x86"));
    Ok(profiles)
}
