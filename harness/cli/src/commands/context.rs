//! What every command is given, and what it returns.

use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{Suite, find_root};

/// What a command found, as both text and JSON. `main` prints one of them.
pub struct Outcome {
    pub lines: Vec<String>,
    pub json: serde_json::Value,
    pub passed: bool,
}

pub struct Context {
    /// `--root`, as given.
    pub root: Option<PathBuf>,
    /// Whether the JSON will be printed, for a command that prints early or whose JSON is costly.
    pub json: bool,
}

impl Context {
    pub(super) fn folder(&self) -> Result<PathBuf> {
        match &self.root {
            Some(root) => root.canonicalize().map_err(io_error(root)),
            None => find_root(),
        }
    }

    pub fn suite(&self) -> Result<Suite> {
        Suite::load(&self.folder()?)
    }
}
