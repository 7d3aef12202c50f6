//! The profile that a test binary runs under.

use crate::build_facts;
use crate::error::{Error, Result};
use crate::suite::{Profile, Suite};
use crate::targets::TRIPLE;

/// The profile that `DRIFTCHECK_PROFILE` names, or else the one for this binary's target.
pub fn choose(suite: &Suite) -> Result<Profile> {
    let named = std::env::var("DRIFTCHECK_PROFILE").unwrap_or_default();
    let profile = if named.is_empty() {
        for_this_target(suite)?
    } else {
        Some(suite.profile(&named)?)
    };
    let Some(profile) = profile else {
        eprintln!("note: no profile in arch-configs/ is for {TRIPLE}, so results must be exact");
        return Ok(Profile::exact(TRIPLE));
    };
    build_facts::check(&build_facts::of_this_binary(), profile)
        .map_err(|cause| profile.place.error(cause))?;
    Ok(profile.clone())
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
