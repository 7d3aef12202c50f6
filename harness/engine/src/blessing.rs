//! Blessing a suite, with drivers for the goldens that come from kernels.

use driftcheck::internals::bless::{Blessing, Change, Kind};
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, Filter, Suite};

use crate::drivers::GoldenSources;

pub struct Blessed {
    /// How many cases were chosen.
    pub cases: usize,
    pub changes: Vec<Change>,
    /// What the drivers that gave goldens could not check.
    pub unchecked: Vec<String>,
}

impl Blessed {
    pub fn failed(&self) -> usize {
        let changes = self.changes.iter();
        changes.filter(|change| change.kind == Kind::Failed).count()
    }
}

/// With `check`, nothing is written.
pub fn bless(suite: &Suite, filter: &Filter, check: bool) -> Result<Blessed> {
    let own_cases = suite
        .cases
        .iter()
        .filter(|case| case.included_from.is_none());
    let own_ids: Vec<&str> = own_cases.map(|case| case.id.as_str()).collect();
    filter.require_cases(&own_ids, "case of this suite's own")?;
    let chosen = own_ids.iter().filter(|id| filter.takes_case(id)).count();

    let is_chosen = |case: &Case| filter.takes_case(&case.id);
    let blessing = Blessing {
        suite,
        only: if filter.takes_all() {
            None
        } else {
            Some(&is_chosen)
        },
        check,
    };
    let mut sources = GoldenSources::new(suite);
    let attempts = blessing.attempt(&mut |case| sources.ask(case))?;
    let unchecked = sources.unchecked();
    // A driver that ends badly casts doubt on all its answers, so none of them is stored.
    sources.finish()?;
    let changes = blessing.store(attempts)?;
    Ok(Blessed {
        cases: chosen,
        changes,
        unchecked,
    })
}
