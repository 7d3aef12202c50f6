//! How a Rust test binary was built and is being run, and whether a profile says the same.

use std::collections::BTreeMap;

use crate::suite::Profile;

pub const TRIPLE: &str = env!("DRIFTCHECK_BUILT_TRIPLE");

pub type Facts = BTreeMap<String, String>;

pub fn of_this_binary() -> Facts {
    let facts = [
        ("triple", TRIPLE.to_string()),
        ("cflags", env!("DRIFTCHECK_BUILT_CFLAGS").to_string()),
        ("rustflags", env!("DRIFTCHECK_BUILT_RUSTFLAGS").to_string()),
        ("rustc", env!("DRIFTCHECK_BUILT_RUSTC").to_string()),
        ("qemu_cpu", std::env::var("QEMU_CPU").unwrap_or_default()),
    ];
    facts
        .into_iter()
        .map(|(key, value)| (key.to_string(), value))
        .collect()
}

/// One name for each architecture, from a triple or from what `uname -m` and Debian call it.
pub fn architecture(target: &str) -> &str {
    match target.split('-').next().unwrap_or(target) {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        "arm" | "armhf" | "armv7l" | "armv7a" | "thumbv7neon" => "armv7",
        other => other,
    }
}

/// The flags in `text`, without rustc's `-C`, which may or may not stand apart.
fn flags(text: &str) -> Vec<&str> {
    text.split_whitespace()
        .map(|flag| flag.trim_start_matches("-C"))
        .filter(|flag| !flag.is_empty())
        .collect()
}

fn moves_arithmetic(flag: &str) -> bool {
    let starts = [
        "-m",
        "-ffp-",
        "-ffast-",
        "-ffinite-",
        "-funsafe-",
        "-freciprocal-",
        "-Ofast",
        "target-cpu",
        "target-feature",
    ];
    starts.iter().any(|start| flag.starts_with(start))
}

/// Says how a binary with these `facts` contradicts `profile`.
pub fn check(facts: &Facts, profile: &Profile) -> Result<(), String> {
    let fact = |key: &str| facts.get(key).map_or("", String::as_str);
    let name = &profile.name;
    if fact("triple") != profile.target {
        return Err(format!(
            "profile {name} is for {}, but this binary was built for {}",
            profile.target,
            fact("triple")
        ));
    }
    for variable in ["CFLAGS", "RUSTFLAGS"] {
        let (stated, built) = (
            profile.env.get(variable).map_or("", String::as_str),
            fact(&variable.to_lowercase()),
        );
        let (stated_flags, built_flags) = (flags(stated), flags(built));
        if stated_flags.iter().any(|flag| !built_flags.contains(flag))
            || built_flags
                .iter()
                .any(|flag| moves_arithmetic(flag) && !stated_flags.contains(flag))
        {
            return Err(format!(
                "profile {name} has {variable}={stated:?}, but this binary was built with {variable}={built:?}"
            ));
        }
    }
    match (profile.qemu_cpu(), fact("qemu_cpu")) {
        (Some(pinned), "") => Err(format!(
            "profile {name} pins QEMU_CPU={pinned}, but that is not set; \
             set it for qemu, or give real hardware a profile of its own"
        )),
        (Some(pinned), actual) if pinned != actual => Err(format!(
            "profile {name} pins QEMU_CPU={pinned}, but this binary runs with QEMU_CPU={actual}"
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(facts: &[(&str, &str)], env: &[(&str, &str)]) -> Result<(), String> {
        let owned = |pairs: &[(&str, &str)]| {
            pairs
                .iter()
                .map(|&(key, value)| (key.into(), value.into()))
                .collect::<Facts>()
        };
        let mut profile = Profile::exact("armv7-unknown-linux-gnueabihf");
        profile.env = owned(env);
        check(
            &owned(&[&[("triple", profile.target.as_str())], facts].concat()),
            &profile,
        )
    }

    #[test]
    fn a_binary_that_contradicts_its_profile_is_refused() {
        assert!(
            outcome(&[("triple", "x86_64-unknown-linux-gnu")], &[])
                .unwrap_err()
                .contains("built for x86_64")
        );
        assert!(
            outcome(&[("cflags", "-mfma")], &[])
                .unwrap_err()
                .contains("-mfma")
        );
        assert!(
            outcome(&[], &[("CFLAGS", "-O3")])
                .unwrap_err()
                .contains("-O3")
        );
        assert!(
            outcome(&[("rustflags", "-C target-cpu=native")], &[])
                .unwrap_err()
                .contains("RUSTFLAGS")
        );
        assert!(
            outcome(&[("qemu_cpu", "max")], &[("QEMU_CPU", "cortex-a15")])
                .unwrap_err()
                .contains("max")
        );
        assert!(
            outcome(&[], &[("QEMU_CPU", "cortex-a15")])
                .unwrap_err()
                .contains("not set")
        );
    }

    #[test]
    fn flags_that_move_no_number_do_not_matter() {
        assert_eq!(
            outcome(
                &[("rustflags", "-D warnings -C target-feature=+neon")],
                &[("RUSTFLAGS", "-Ctarget-feature=+neon")]
            ),
            Ok(())
        );
    }
}
