//! What a record says of where its numbers came from.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use driftcheck::internals::emulation::{Start, is_qemu};
use driftcheck::internals::shell;
use driftcheck::internals::suite::Profile;
use driftcheck::internals::targets::TRIPLE;

use super::Session;
use super::driver::Driver;
use super::launch::runner_here;
use super::toolchain::{CompilerFacts, first_line, host_cpu, variable};

type Environment = BTreeMap<String, String>;

pub fn describe(
    profile: &Profile,
    session: &Session,
    compiler: Option<&CompilerFacts>,
    through_cross: bool,
) -> Environment {
    let mut environment = Environment::new();
    let mut set = |key: &str, text: &str| environment.insert(key.to_string(), text.to_string());
    set("driftcheck", env!("CARGO_PKG_VERSION"));
    set("target", &profile.target);
    set("host_cpu", &host_cpu());
    for flags in ["CFLAGS", "RUSTFLAGS"] {
        set(flags, &variable(&profile.env, flags).unwrap_or_default());
    }
    if let Some(compiler) = compiler {
        set("compiler", &compiler.version);
        if let Some(libc) = &compiler.libc {
            set("libc", libc);
        }
    }
    let mut programs = session.drivers.iter().map(|driver| &driver.program);
    // This machine's qemu says nothing about the one in an image.
    if through_cross {
        set("runner", "cross");
    } else if let Some(container) = programs.find_map(|program| program.container.as_ref()) {
        set(
            "runner",
            &format!("{} {}", container.engine, container.image),
        );
    } else {
        let runner = runner_here(&profile.start());
        set("runner", &shell::command(&runner));
        if let Some(qemu) = runner.first().filter(|program| is_qemu(program))
            && let Some(version) = first_line(Command::new(qemu).arg("--version"))
        {
            set("qemu", &version);
        }
    }
    add_cpus(&mut environment, profile, &session.drivers);
    for driver in &session.drivers {
        for (key, text) in &driver.greeting.facts {
            if !text.is_empty() {
                environment.insert(format!("{}.{key}", name_of(driver)), text.clone());
            }
        }
    }
    environment
}

/// The prefix of a driver's facts: `rust` for a Rust test binary, or else its first kernel.
fn name_of(driver: &Driver) -> &str {
    let is_rust = driver.greeting.facts.contains_key("triple");
    match driver.greeting.offers.pairs().next() {
        Some((kernel, _)) if !is_rust => kernel,
        _ => "rust",
    }
}

/// `cpu` lists every CPU that a driver ran on. Where they differ, each driver names its own too.
fn add_cpus(environment: &mut Environment, profile: &Profile, drivers: &[Driver]) {
    let cpus: Vec<Option<String>> = drivers
        .iter()
        .map(|driver| cpu_of(&driver.program.start_on(&profile.target)))
        .collect();
    let known: BTreeSet<&str> = cpus.iter().flatten().map(String::as_str).collect();
    if !known.is_empty() {
        environment.insert("cpu".to_string(), Vec::from_iter(known).join(", "));
    }
    if cpus.iter().all(|cpu| *cpu == cpus[0]) {
        return;
    }
    for (driver, cpu) in drivers.iter().zip(cpus) {
        let cpu = cpu.unwrap_or("unknown".to_string());
        environment.insert(format!("{}.cpu", name_of(driver)), cpu);
    }
}

/// `None` if the CPU is not known, as behind ssh.
fn cpu_of(start: &Start<'_>) -> Option<String> {
    if start.is_native_on(TRIPLE) {
        Some(host_cpu())
    } else if let Some(cpu) = start.requested_cpu() {
        Some(cpu.to_string())
    } else if start.names_qemu() && start.passes_on_variable() {
        // qemu inherits the variable from us when the profile does not set it.
        std::env::var("QEMU_CPU").ok()
    } else {
        None
    }
}
