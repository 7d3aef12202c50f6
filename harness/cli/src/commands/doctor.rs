use std::path::Path;
use std::process::Command;

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Profile;
use serde_json::json;

use super::{Context, Outcome, ProfileArgs};
use crate::drivers::toolchain::{c_compiler, c_versions, first_line, is_program};
use crate::terminal::{BOLD, GREEN, RED, paint};

/// Check that this machine has what each profile needs; exit 2 if it does not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  driftcheck doctor --profile armv7")]
pub struct Args {
    #[command(flatten)]
    profiles: ProfileArgs,
}

#[derive(serde::Serialize)]
struct Check {
    need: String,
    ok: bool,
    /// What was found, or how to get it.
    detail: String,
}

fn check(need: impl Into<String>, found: Option<String>, advice: impl Into<String>) -> Check {
    Check {
        need: need.into(),
        ok: found.is_some(),
        detail: found.unwrap_or_else(|| advice.into()),
    }
}

fn program(root: &Path, name: &str) -> Check {
    let advice = if name.starts_with("qemu-") {
        "install qemu-user"
    } else {
        "install it, or put it on PATH"
    };
    check(
        name,
        is_program(root, name).then(|| "found".to_string()),
        advice,
    )
}

fn checks(root: &Path, profile: &Profile) -> Vec<Check> {
    let runners = std::iter::once(&profile.runner)
        .chain(profile.drivers.iter().flat_map(|driver| &driver.runner));
    let mut checks = Vec::new();
    for runner in runners.filter(|runner| !runner.is_empty()) {
        checks.push(program(root, &runner[0]));
        if let Some([_, sysroot]) = runner
            .windows(2)
            .find(|pair| runner[0].contains("qemu") && pair[0] == "-L")
        {
            let found = root.join(sysroot).is_dir().then(|| "found".to_string());
            checks.push(check(sysroot, found, "install the target's C library"));
        }
    }
    let target = &profile.target;
    if profile.cargo.is_some() {
        let folder = first_line(
            Command::new("rustc")
                .args(["--print", "target-libdir", "--target", target])
                .current_dir(root),
        );
        let advice = format!("run `rustup target add {target}`");
        checks.push(check(
            format!("Rust's library for {target}"),
            folder.filter(|folder| Path::new(folder).is_dir()),
            advice,
        ));
        checks.push(program(root, "cargo"));
        let advice = "install gcc for the target, which also links Rust";
        checks.push(check(
            c_compiler(profile),
            c_versions(profile).map(|(compiler, _)| compiler),
            advice,
        ));
    }
    for driver in &profile.drivers {
        let runs_here = driver.runner.as_ref().unwrap_or(&profile.runner).is_empty();
        checks.extend(
            driver
                .build
                .as_ref()
                .or(runs_here.then_some(&driver.command))
                .map(|command| program(root, &command[0])),
        );
    }
    checks
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let (mut lines, mut listed, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    for profile in args.profiles.chosen(&suite)? {
        let checks = checks(&suite.root, profile);
        lines.push(paint(BOLD, profile.label()));
        for Check { need, ok, detail } in &checks {
            lines.push(format!(
                "  {} {need}: {detail}",
                if *ok {
                    paint(GREEN, "ok     ")
                } else {
                    paint(RED, "MISSING")
                }
            ));
            missing.extend((!ok).then(|| {
                Err::<(), _>(profile.place.error(format!("{need} is missing; {detail}")))
            }));
        }
        listed.push(json!({ "name": profile.name, "checks": checks }));
    }
    driftcheck::internals::error::all(missing)
        .inspect_err(|_| crate::terminal::note(lines.join("\n")))?;
    Ok(Outcome {
        lines,
        json: json!({ "profiles": listed }),
        passed: true,
    })
}
