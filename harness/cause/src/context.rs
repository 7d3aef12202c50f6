//! What the finder has to know besides the observations.

use driftcheck_core::behaviour::{Architecture, Behaviour};

#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// Where the kernel ran. A cause has to be possible there.
    pub architecture: Architecture,
    pub effort: Effort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// For the failures of a run, which must not keep anyone waiting.
    Failures,
    Full,
}

impl Context {
    pub fn is_possible(self, behaviour: &Behaviour) -> bool {
        let only_on = behaviour.choice.only_on;
        only_on.is_none_or(|architecture| architecture == self.architecture)
    }
}
