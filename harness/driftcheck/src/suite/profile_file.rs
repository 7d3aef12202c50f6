//! Reading the files in `arch-configs/`, and following their `extends`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use driftcheck_core::ops;
use driftcheck_core::wording::unknown;
use toml::de::DeValue;

use super::listing::Listing;
use super::profile::RUNTIME_VARIABLE;
use super::selection::Rows;
use super::skip::Skip;
use super::{CargoTest, DriverSpec, Profile, Rule};
use crate::document::{Node, Source};
use crate::error::{Place, Result, all, both};
use crate::targets::{architecture, host};

const FOLDER: &str = "arch-configs";
const KEYS: [&str; 12] = [
    "target",
    "default",
    "extends",
    "runner",
    "env",
    "runtime",
    "threads",
    "cargo",
    "require",
    "driver",
    "tolerance",
    "skip",
];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_THREADS: usize = 1024;
const LONGEST_TIMEOUT_SECONDS: f64 = 1e6;

/// What one file says, apart from what it inherits.
struct ProfileFile {
    own: Profile,
    extends: Option<(String, Place)>,
    /// An empty `runner` overrides an inherited one, and an absent one does not.
    sets_runner: bool,
    threads: Option<Vec<usize>>,
    runtime: BTreeMap<String, String>,
}

/// The profiles that can run, x86 first. A file with no target is only a table for others to
/// extend.
pub(super) fn read_all(root: &Path, is_case_id: &dyn Fn(&str) -> bool) -> Result<Vec<Profile>> {
    let names = Listing::of(root, Path::new(FOLDER))?.into_checked_stems()?;
    let files = all(names.iter().map(|name| read_file(root, name, is_case_id)))?;
    let by_name = names.iter().map(String::as_str).zip(&files).collect();
    let extended: HashSet<&String> = files
        .iter()
        .filter_map(|file| Some(&file.extends.as_ref()?.0))
        .collect();

    let mut profiles = all(files.iter().map(|file| {
        let mut profile = inherit(file, &by_name)?;
        profile.is_extended = extended.contains(&profile.name);
        if profile.target.is_empty() && !profile.is_extended {
            return Err(profile.place.error("`target` is missing"));
        }
        Ok(profile)
    }))?;
    profiles.retain(|profile| !profile.target.is_empty());
    profiles.sort_by_key(|profile| !profile.target.starts_with("x86"));
    choose_reference_profile(&mut profiles);
    Ok(profiles)
}

/// A reference should give the same bits everywhere, so the profile that is cheapest to run will
/// do.
fn choose_reference_profile(profiles: &mut [Profile]) {
    let cost = |profile: &&Profile| {
        let is_foreign = architecture(&profile.target) != architecture(host());
        (is_foreign, profile.target != host(), !profile.is_default)
    };
    let Some(cheapest) = profiles.iter().min_by_key(cost) else {
        return;
    };
    let name = cheapest.name.clone();
    for profile in profiles {
        profile.reference_profile.clone_from(&name);
    }
}

/// `file`, then the file that it extends, and so on.
fn ancestry<'a>(
    file: &'a ProfileFile,
    by_name: &BTreeMap<&str, &'a ProfileFile>,
) -> Result<Vec<&'a ProfileFile>> {
    let mut chain = vec![file];
    let mut child = file;
    while let Some((parent, place)) = &child.extends {
        if chain.iter().any(|file| file.own.name == *parent) {
            let names: Vec<&str> = chain.iter().map(|file| file.own.name.as_str()).collect();
            let cycle = names.join(" -> ");
            return Err(place.error(format!("`extends` makes a cycle: {cycle} -> {parent}")));
        }
        let not_found = || place.error(unknown("profile", parent, by_name.keys().copied()));
        child = by_name.get(parent.as_str()).ok_or_else(not_found)?;
        chain.push(child);
    }
    Ok(chain)
}

fn inherit(file: &ProfileFile, by_name: &BTreeMap<&str, &ProfileFile>) -> Result<Profile> {
    let mut profile = Profile {
        name: file.own.name.clone(),
        place: file.own.place.clone(),
        is_default: file.own.is_default,
        rules: Rows::of_profile(&file.own.name),
        ..Profile::exact("")
    };
    let mut runtime = BTreeMap::new();
    for ancestor in ancestry(file, by_name)?.into_iter().rev() {
        let own = &ancestor.own;
        runtime.extend(&ancestor.runtime);
        if !own.target.is_empty() {
            profile.target.clone_from(&own.target);
        }
        if ancestor.sets_runner {
            profile.runner.clone_from(&own.runner);
        }
        if let Some(threads) = &ancestor.threads {
            profile.threads.clone_from(threads);
        }
        if own.cargo.is_some() {
            profile.cargo.clone_from(&own.cargo);
        }
        profile.env.extend(own.env.clone());
        profile.required.extend_from_slice(&own.required);
        profile.drivers.extend_from_slice(&own.drivers);
        profile.rules.append(&own.rules);
        profile.has_precision_rule |= own.has_precision_rule;
        profile.has_peer_rule |= own.has_peer_rule;
        profile.skips.append(&own.skips);
    }
    if !runtime.is_empty() {
        let json = serde_json::json!(runtime).to_string();
        profile.env.insert(RUNTIME_VARIABLE.to_string(), json);
    }
    Ok(profile)
}

fn read_file(root: &Path, name: &str, is_case_id: &dyn Fn(&str) -> bool) -> Result<ProfileFile> {
    let file = format!("{FOLDER}/{name}.toml");
    Source::read(&root.join(&file), &file)?.parse(|top| {
        top.table(&KEYS)?;
        let drivers = top.sections("driver", read_driver);
        let skips = top.sections("skip", |table| Skip::read(table, is_case_id));
        let rules = top.sections("tolerance", |table| Rule::read(table, is_case_id));
        let ((drivers, skips), rules) = both(both(drivers, skips), rules)?;
        let runner = top.optional("runner", read_words)?;
        Ok(ProfileFile {
            sets_runner: runner.is_some(),
            threads: top.optional("threads", read_threads)?,
            runtime: top.optional("runtime", read_options)?.unwrap_or_default(),
            own: Profile {
                name: name.to_string(),
                place: top.place(),
                target: top.optional("target", Node::sentence)?.unwrap_or_default(),
                is_default: top.flag("default")?,
                is_extended: false,
                runner: runner.unwrap_or_default(),
                env: read_env(top)?,
                threads: Vec::new(),
                cargo: top.optional("cargo", read_cargo)?,
                required: top.optional("require", read_required)?.unwrap_or_default(),
                drivers,
                has_precision_rule: rules.iter().any(|rule| rule.precision.is_some()),
                has_peer_rule: rules.iter().any(|rule| rule.allows.same_as.is_some()),
                rules: Rows::new(rules),
                skips: Rows::new(skips),
                reference_profile: String::new(),
            },
            extends: top.optional("extends", |node| Ok((node.string()?, node.place())))?,
        })
    })
}

fn read_words(node: Node<'_>) -> Result<Vec<String>> {
    node.list(Node::string)
}

fn read_threads(node: Node<'_>) -> Result<Vec<usize>> {
    let mut counts = node.one_or_list(|count| count.integer(1..=MOST_THREADS))?;
    counts.retain(|&count| count > 1);
    Ok(counts)
}

fn read_command(node: Node<'_>) -> Result<Vec<String>> {
    let words = read_words(node)?;
    if words.is_empty() {
        return Err(node.expected("a program and its arguments"));
    }
    Ok(words)
}

fn read_env(table: Node<'_>) -> Result<BTreeMap<String, String>> {
    let mut env = BTreeMap::new();
    for entry in table.optional("env", Node::entries)?.unwrap_or_default() {
        env.insert(entry.key().to_string(), entry.string()?);
    }
    Ok(env)
}

/// Keys have dots in them, and TOML makes tables of those unless they are quoted.
fn read_options(table: Node<'_>) -> Result<BTreeMap<String, String>> {
    let mut options = BTreeMap::new();
    for entry in table.entries()? {
        let key = entry.key().to_string();
        let value = match entry.raw() {
            DeValue::Table(_) => {
                let inner = read_options(entry)?.into_iter();
                options.extend(inner.map(|(inner, value)| (format!("{key}.{inner}"), value)));
                continue;
            }
            DeValue::Boolean(is_on) => u8::from(*is_on).to_string(),
            DeValue::Integer(_) => entry.integer(i64::MIN..=i64::MAX)?.to_string(),
            _ => entry.string()?,
        };
        options.insert(key, value);
    }
    Ok(options)
}

fn read_timeout(table: Node<'_>) -> Result<Duration> {
    let Some(node) = table.get("timeout") else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let seconds = node.amount()?;
    if seconds == 0.0 || seconds > LONGEST_TIMEOUT_SECONDS {
        let range = format!("above 0 and at most {LONGEST_TIMEOUT_SECONDS} seconds");
        return Err(node.expected(range));
    }
    Ok(Duration::from_secs_f64(seconds))
}

fn read_driver(table: Node<'_>) -> Result<DriverSpec> {
    table.table(&["build", "command", "timeout", "env", "runner"])?;
    Ok(DriverSpec {
        place: table.place(),
        build: table.optional("build", read_command)?,
        command: read_command(table.require("command")?)?,
        timeout: read_timeout(table)?,
        env: read_env(table)?,
        runner: table.optional("runner", read_words)?,
    })
}

fn read_cargo(table: Node<'_>) -> Result<CargoTest> {
    table.table(&["package", "test", "timeout"])?;
    Ok(CargoTest {
        package: table.optional("package", Node::string)?,
        test: table.require("test")?.string()?,
        timeout: read_timeout(table)?,
    })
}

fn read_required(table: Node<'_>) -> Result<Vec<(String, String)>> {
    let read_kernel = |kernel: Node<'_>| {
        let pairs = kernel.one_or_list(|op| {
            ops::find(op.str()?).map_err(|cause| op.error(cause))?;
            Ok((kernel.key().to_string(), op.string()?))
        })?;
        if pairs.is_empty() {
            return Err(kernel.expected("at least one op"));
        }
        Ok(pairs)
    };
    Ok(all(table.entries()?.into_iter().map(read_kernel))?.concat())
}
