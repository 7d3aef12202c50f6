//! How a Rust test binary was built and is being run, and whether a profile says the same.

use std::collections::BTreeMap;

use crate::suite::Profile;
use crate::targets::{BUILD_HOST, TRIPLE};

pub type Facts = BTreeMap<String, String>;

pub(crate) fn of_this_binary() -> Facts {
    let qemu_cpu = std::env::var("QEMU_CPU").unwrap_or_default();
    let facts = [
        ("triple", TRIPLE),
        ("build_host", BUILD_HOST),
        ("cflags", env!("DRIFTCHECK_BUILT_CFLAGS")),
        ("rustflags", env!("DRIFTCHECK_BUILT_RUSTFLAGS")),
        ("rustc", env!("DRIFTCHECK_BUILT_RUSTC")),
        ("qemu_cpu", &qemu_cpu),
    ];
    facts
        .into_iter()
        .map(|(key, value)| (key.to_string(), value.to_string()))
        .collect()
}

fn fact<'a>(facts: &'a Facts, key: &str) -> &'a str {
    facts.get(key).map_or("", String::as_str)
}

/// Says how a binary with these `facts` contradicts `profile`.
pub fn check(facts: &Facts, profile: &Profile) -> Result<(), String> {
    let triple = fact(facts, "triple");
    if triple != profile.target {
        return Err(format!(
            "profile {} is for {}, but this binary was built for {triple}",
            profile.name, profile.target
        ));
    }
    let cflags = stated_cflags(profile, fact(facts, "build_host"));
    check_flags(profile, "CFLAGS", &cflags, fact(facts, "cflags"))?;
    let rustflags = stated_rustflags(profile);
    check_flags(profile, "RUSTFLAGS", &rustflags, fact(facts, "rustflags"))?;
    check_cpu(facts, profile)
}

/// The profile's C flags. The `cc` crate adds up all of these variables.
fn stated_cflags(profile: &Profile, build_host: &str) -> String {
    let target = &profile.target;
    let kind = if build_host == target {
        "HOST"
    } else {
        "TARGET"
    };
    let variables = [
        "CFLAGS".to_string(),
        format!("{kind}_CFLAGS"),
        format!("CFLAGS_{target}"),
        format!("CFLAGS_{}", target.replace('-', "_")),
    ];
    let values = variables.iter().filter_map(|name| profile.env.get(name));
    Vec::from_iter(values.map(String::as_str)).join(" ")
}

/// The profile's Rust flags. Cargo takes only the first of these variables that is set.
fn stated_rustflags(profile: &Profile) -> String {
    let target = profile.target.replace('-', "_").to_uppercase();
    let variables = [
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTFLAGS",
        &format!("CARGO_TARGET_{target}_RUSTFLAGS"),
        "CARGO_BUILD_RUSTFLAGS",
    ];
    let value = variables.iter().find_map(|name| profile.env.get(*name));
    value.map_or(String::new(), |flags| flags.replace('\x1f', " "))
}

/// The binary must have every flag that the profile states, and no other that moves arithmetic.
fn check_flags(profile: &Profile, variable: &str, stated: &str, built: &str) -> Result<(), String> {
    let stated_flags = split_flags(stated);
    let built_flags = split_flags(built);
    let lacks_one = stated_flags.iter().any(|flag| !built_flags.contains(flag));
    let has_another = built_flags
        .iter()
        .any(|flag| moves_arithmetic(flag) && !stated_flags.contains(flag));
    if lacks_one || has_another {
        return Err(format!(
            "profile {} has {variable}={stated:?}, \
             but this binary was built with {variable}={built:?}",
            profile.name
        ));
    }
    Ok(())
}

/// The flags in `text`, without rustc's `-C`, which may or may not stand apart.
fn split_flags(text: &str) -> Vec<&str> {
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

fn check_cpu(facts: &Facts, profile: &Profile) -> Result<(), String> {
    let name = &profile.name;
    let start = profile.start();
    let Some(pinned) = start.requested_cpu() else {
        return Ok(());
    };
    match fact(facts, "qemu_cpu") {
        actual if actual == pinned => Ok(()),
        "" if start.is_native_on(fact(facts, "build_host")) => Ok(()),
        "" => Err(format!(
            "profile {name} pins QEMU_CPU={pinned}, but that is not set; \
             set it for qemu, or give real hardware a profile of its own"
        )),
        actual => Err(format!(
            "profile {name} pins QEMU_CPU={pinned}, but this binary runs with QEMU_CPU={actual}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARMV7: &str = "armv7-unknown-linux-gnueabihf";

    type Pairs<'a> = &'a [(&'a str, &'a str)];

    fn owned(pairs: Pairs) -> Facts {
        let pairs = pairs.iter();
        pairs
            .map(|&(key, value)| (key.into(), value.into()))
            .collect()
    }

    /// Checks an armv7 binary with these facts against an armv7 profile with this `env`.
    fn outcome(facts: Pairs, env: Pairs) -> Result<(), String> {
        let mut profile = Profile::exact(ARMV7);
        profile.env = owned(env);
        let mut all_facts = owned(&[("triple", ARMV7)]);
        all_facts.extend(owned(facts));
        check(&all_facts, &profile)
    }

    #[track_caller]
    fn assert_refused(facts: Pairs, env: Pairs, cause: &str) {
        let message = outcome(facts, env).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }

    #[test]
    fn a_binary_that_contradicts_its_profile_is_refused() {
        let pinned = [("QEMU_CPU", "cortex-a15")];
        assert_refused(
            &[("triple", "x86_64-unknown-linux-gnu")],
            &[],
            "built for x86_64",
        );
        assert_refused(&[("cflags", "-mfma")], &[], "-mfma");
        assert_refused(&[], &[("CFLAGS", "-O3")], "-O3");
        assert_refused(&[("rustflags", "-C target-cpu=native")], &[], "RUSTFLAGS");
        assert_refused(&[("qemu_cpu", "max")], &pinned, "max");
        assert_refused(&[], &pinned, "not set");
    }

    #[test]
    fn every_spelling_of_the_flags_counts() {
        for (variable, fact) in [
            ("CFLAGS_armv7_unknown_linux_gnueabihf", "cflags"),
            ("TARGET_CFLAGS", "cflags"),
            (
                "CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_RUSTFLAGS",
                "rustflags",
            ),
        ] {
            assert_refused(&[], &[(variable, "-mflag")], "-mflag");
            assert_eq!(
                outcome(&[(fact, "-mflag")], &[(variable, "-mflag")]),
                Ok(())
            );
        }
    }

    #[test]
    fn a_native_run_needs_no_emulated_cpu() {
        let pinned = [("QEMU_CPU", "cortex-a15")];
        assert_eq!(outcome(&[("build_host", ARMV7)], &pinned), Ok(()));
    }

    #[test]
    fn flags_that_move_no_number_do_not_matter() {
        let built = [("rustflags", "-D warnings -C target-feature=+neon")];
        let stated = [("RUSTFLAGS", "-Ctarget-feature=+neon")];
        assert_eq!(outcome(&built, &stated), Ok(()));
    }
}
