//! The public face of a test binary: registering kernels, and starting the tests.

use std::path::PathBuf;
use std::process::ExitCode;

use driftcheck_core::ops;
use driftcheck_core::wording::is_word;

use super::{libtest, serve};
use crate::error::{Error, Result};
use crate::kernel::{Call, Outcome, REFERENCE, Registry};
use crate::mistakes::refuse;
use crate::shell;
use crate::suite::find_root;

/// Collects kernels, and runs each on the suite's cases as one test.
///
/// The binary takes the arguments of any other test binary, and reads these variables:
///
/// - `DRIFTCHECK_PROFILE`: the profile to run under, if not the default one for this target.
/// - `DRIFTCHECK_BLESS=1`: regenerate the goldens of the chosen tests first.
/// - `DRIFTCHECK_ROOT`: the suite's folder.
/// - `DRIFTCHECK_SERVE=1`: run no tests, and be a driver.
#[derive(Default)]
#[must_use = "nothing runs until `run` is called"]
pub struct Harness {
    registry: Registry,
    root: Option<PathBuf>,
    mistakes: Vec<String>,
}

fn is_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

impl Harness {
    /// A harness for the nearest suite, from the package's folder upward.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses the suite in `folder`, which is absolute or relative to the package.
    pub fn root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.root = Some(folder.into());
        self
    }

    /// Offers `op` under the kernel `name`. One name may offer many ops.
    pub fn kernel(
        mut self,
        name: &str,
        op: &str,
        run: impl Fn(&mut Call<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        if !is_word(name) || name.contains([':', '@']) {
            self.mistakes.push(format!(
                "the kernel name {name:?} must be one word, without `:` or `@`"
            ));
        }
        self.register(name, op, run)
    }

    /// Makes `run` the source of goldens for the `custom.` op. It must give the same bits on every
    /// target.
    pub fn reference(
        mut self,
        op: &str,
        run: impl Fn(&mut Call<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        if !op.starts_with(ops::CUSTOM_PREFIX) {
            self.mistakes.push(format!(
                "only a `{}` op takes a reference, not {op}",
                ops::CUSTOM_PREFIX
            ));
        }
        self.register(REFERENCE, op, run)
    }

    fn register(
        mut self,
        name: &str,
        op: &str,
        run: impl Fn(&mut Call<'_>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        if let Err(cause) = ops::find(op) {
            self.mistakes.push(cause);
        }
        if !self.registry.add(name, op, Box::new(run)) {
            self.mistakes
                .push(format!("`{name}` is registered twice for {op}"));
        }
        self
    }

    /// Runs the tests. Return the result from `main`.
    #[must_use = "a failure shows only if `main` returns this"]
    pub fn run(self) -> ExitCode {
        self.try_run().unwrap_or_else(|error| {
            eprintln!("{error}");
            ExitCode::from(2)
        })
    }

    fn try_run(self) -> Result<ExitCode> {
        refuse(self.mistakes.iter().map(Error::new))?;
        if is_on("DRIFTCHECK_SERVE") {
            serve::serve(&self.registry).map_err(Error::new)?;
            return Ok(ExitCode::SUCCESS);
        }
        let from_variable = std::env::var_os("DRIFTCHECK_ROOT").map(PathBuf::from);
        let root = match from_variable.or(self.root) {
            Some(root) => {
                // Cargo starts a test in its package's folder, which need not be where the user's
                // shell is.
                shell::repeat_root(&std::path::absolute(&root).unwrap_or_else(|_| root.clone()));
                root
            }
            None => find_root()?,
        };
        libtest::run(self.registry, &root, is_on("DRIFTCHECK_BLESS"))
    }
}
