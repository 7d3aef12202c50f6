//! What every command is given, and what it returns.

use std::cell::RefCell;
use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{Suite, find_root};
use driftcheck_engine::chosen::ChosenProfiles;
use driftcheck_engine::drivers::Launch;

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
    /// What this machine left out, or cannot show. It is printed last.
    pub closing: RefCell<Vec<String>>,
}

impl Context {
    /// Those of the profiles that this kind of machine can run.
    pub(super) fn runnable<'a>(
        &self,
        suite: &Suite,
        mut profiles: ChosenProfiles<'a>,
        launch: Launch,
    ) -> Result<ChosenProfiles<'a>> {
        let notices = profiles.keep_runnable(&suite.root, launch)?;
        self.closing.borrow_mut().extend(notices);
        Ok(profiles)
    }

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
