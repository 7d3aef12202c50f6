//! The cases that a filtered run needs, read without reading the rest of the suite where that can
//! be helped.

use std::cell::OnceCell;
use std::path::Path;

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Offers;
use driftcheck::internals::suite::{Case, Filter, Suite};

pub struct ChosenCases {
    /// It has every profile, and perhaps only some of the cases.
    pub suite: Suite,
    pub filter: Filter,
    is_whole: bool,
    /// The whole suite, if it turns out to be needed after all.
    fallback: OnceCell<Suite>,
}

/// Cases among which are all that the filter takes.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub cases: &'a [Case],
    /// Whether they are all of the suite's.
    pub is_whole: bool,
}

impl ChosenCases {
    pub fn load(root: &Path, filter: Filter) -> Result<Self> {
        if let Some(part) = filter.part() {
            let suite = Suite::load_within(root, Some(&part))?;
            // A term with no case here needs the whole suite, to find it one or the nearest name.
            if filter.each_term_has_case(&suite.cases) {
                return Ok(Self::new(suite, filter, false));
            }
        }
        Self::load_whole(root, filter)
    }

    /// Reads every case, whatever the filter takes.
    pub fn load_whole(root: &Path, filter: Filter) -> Result<Self> {
        Ok(Self::new(Suite::load(root)?, filter, true))
    }

    fn new(suite: Suite, filter: Filter, is_whole: bool) -> Self {
        Self {
            filter: filter.among(&suite.cases),
            suite,
            is_whole,
            fallback: OnceCell::new(),
        }
    }

    /// The cases to consider on a profile with these `offers`. A filter such as `ties::simd` seems
    /// to start with a file's name, and only the kernels' names show that it may not.
    pub fn scope(&self, offers: &Offers) -> Result<Scope<'_>> {
        let mut kernels = offers.kernels().into_iter();
        if self.is_whole || !kernels.any(|kernel| self.filter.may_match_from_name(kernel)) {
            return Ok(Scope {
                cases: &self.suite.cases,
                is_whole: self.is_whole,
            });
        }
        let whole = match self.fallback.get() {
            Some(whole) => whole,
            None => {
                let loaded = Suite::load(&self.suite.root)?;
                self.fallback.get_or_init(|| loaded)
            }
        };
        Ok(Scope {
            cases: &whole.cases,
            is_whole: true,
        })
    }
}
