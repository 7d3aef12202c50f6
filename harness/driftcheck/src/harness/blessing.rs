//! `DRIFTCHECK_BLESS=1`: a test binary regenerates the goldens of its chosen tests before it runs
//! them.

use driftcheck_core::wording::count;

use crate::bless::{Blessing, Kind, refuse_under_ci};
use crate::error::{Error, Result};
use crate::kernel::{Kernels, REFERENCE, Registry, written_answer};
use crate::suite::{Case, Profile, Suite};

pub fn bless(
    suite: &Suite,
    profile: &Profile,
    mut registry: &Registry,
    only: Option<&dyn Fn(&Case) -> bool>,
) -> Result<()> {
    refuse_under_ci()?;
    let blessing = Blessing {
        suite,
        only,
        check: false,
    };
    let changes = blessing.run(&mut |case| {
        let kernel = match &case.golden_from {
            Some(from) if from.profile == profile.name => from.kernel.as_str(),
            Some(_) => return Ok(None),
            None => REFERENCE,
        };
        if !registry.offers().has(kernel, &case.op) {
            return Ok(None);
        }
        Ok(Some(written_answer(&mut registry, case, kernel)))
    })?;
    for change in &changes {
        eprintln!("{change}");
    }
    let failed = changes
        .iter()
        .filter(|change| change.kind == Kind::Failed)
        .count();
    if failed > 0 {
        let cases = count(failed, "case");
        return Err(Error::new(format!("{cases} could not be blessed")));
    }
    Ok(())
}
