//! The profile that a test binary runs under.

use crate::build_facts;
use crate::error::{Error, Result};
use crate::suite::{Profile, Suite};
use crate::targets::{self, TRIPLE, architecture};

/// The profile that `DRIFTCHECK_PROFILE` names, or else the one for this binary's target.
pub fn choose(suite: &Suite) -> Result<Profile> {
    let named = std::env::var("DRIFTCHECK_PROFILE").unwrap_or_default();
    let profile = if named.is_empty() {
        for_this_target(suite)?
    } else {
        Some(suite.profile(&named)?)
    };
    let Some(profile) = profile else {
        return Ok(nearest(suite, TRIPLE));
    };
    build_facts::check(&build_facts::of_this_binary(), profile)
        .map_err(|cause| profile.place.error(cause))?;
    Ok(profile.clone())
}

/// For a triple that has no profile. A Mac has the instructions of Linux on its architecture, and so its rules.
fn nearest(suite: &Suite, triple: &str) -> Profile {
    let linux = format!("{}-unknown-linux-gnu", architecture(triple));
    let mut defaults = suite.profiles.iter().filter(|profile| profile.is_default);
    let alike = defaults.find(|profile| profile.target == linux && targets::is_mac(triple));
    let Some(alike) = alike else {
        eprintln!("note: no profile in arch-configs/ is for {triple}, so results must be exact");
        return Profile::exact(triple);
    };
    eprintln!(
        "note: no profile in arch-configs/ is for {triple}, so the rules of {} apply",
        alike.name
    );
    let mut native = alike.clone();
    native.target = triple.to_string();
    native.runner.clear();
    native.env.clear();
    native
}

fn for_this_target(suite: &Suite) -> Result<Option<&Profile>> {
    let profiles = suite.profiles.iter();
    let candidates: Vec<&Profile> = profiles
        .filter(|profile| profile.target == TRIPLE)
        .collect();
    if candidates.len() <= 1 {
        return Ok(candidates.first().copied());
    }
    let defaults: Vec<&&Profile> = candidates
        .iter()
        .filter(|profile| profile.is_default)
        .collect();
    if let [only] = defaults[..] {
        return Ok(Some(only));
    }
    let names: Vec<&str> = candidates
        .iter()
        .map(|profile| profile.name.as_str())
        .collect();
    Err(Error::new(format!(
        "the profiles {} are all for {TRIPLE}; \
         give just one of them `default = true`, or set DRIFTCHECK_PROFILE",
        names.join(", ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mac_borrows_the_rules_of_its_architecture() {
        let mut linux = Profile::exact("aarch64-unknown-linux-gnu");
        linux.name = "arm".to_string();
        linux.is_default = true;
        linux.runner = vec!["qemu-aarch64".to_string()];
        let suite = Suite {
            root: ".".into(),
            cases: Vec::new(),
            profiles: vec![linux],
            accepts: Vec::new(),
        };
        let on_mac = nearest(&suite, "aarch64-apple-darwin");
        assert_eq!((&*on_mac.name, on_mac.runner.len()), ("arm", 0));
        for triple in ["x86_64-apple-darwin", "aarch64-unknown-linux-musl"] {
            assert_eq!(nearest(&suite, triple).name, triple);
        }
    }
}
