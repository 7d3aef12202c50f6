//! Why a test or a layer does not become a case.

use driftcheck::internals::error::Error;

pub enum NoCase {
    Unsupported(String),
    /// Its outputs are not what the reference gives.
    Disagrees(String),
    Unreadable(Error),
}

impl From<Error> for NoCase {
    fn from(error: Error) -> Self {
        Self::Unreadable(error)
    }
}
