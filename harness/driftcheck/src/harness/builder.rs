//! The public face of a test binary: registering kernels, and starting the tests.

use std::path::PathBuf;
use std::process::ExitCode;

use driftcheck_core::ops;
use driftcheck_core::wording::is_word;

use super::{libtest, serve};
use crate::error::{Error, Result};
use crate::kernel::{Call, Needs, Outcome, REFERENCE, Registry};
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

    /// Declares that the kernel which was offered last needs each tensor aligned to `bytes`, a
    /// power of two. Otherwise a tensor is aligned only to its element.
    ///
    /// ```no_run
    /// # fn scale(call: &mut driftcheck::Call<'_>) -> driftcheck::Outcome { Ok(()) }
    /// # let _ =
    /// driftcheck::Harness::new()
    ///     .kernel("avx2", "custom.scale", scale)
    ///     .alignment(32)
    ///     .over_read(32)
    ///     .run();
    /// ```
    pub fn alignment(mut self, bytes: usize) -> Self {
        if !bytes.is_power_of_two() {
            self.mistakes
                .push(format!("`alignment` takes a power of two, not {bytes}"));
        }
        self.declare("alignment", bytes, |needs| &mut needs.alignment)
    }

    /// Declares that the kernel which was offered last may read `bytes` past the end of a tensor.
    /// Its results must still not depend on them.
    pub fn over_read(self, bytes: usize) -> Self {
        self.declare("over_read", bytes, |needs| &mut needs.over_read)
    }

    fn declare(mut self, name: &str, bytes: usize, need: fn(&mut Needs) -> &mut usize) -> Self {
        match self.registry.needs_of_last() {
            None => self
                .mistakes
                .push(format!("`{name}` must follow the kernel that it is for")),
            Some(_) if bytes > Needs::MOST => {
                self.mistakes.push(format!(
                    "`{name}` takes at most {} bytes, not {bytes}",
                    Needs::MOST
                ));
            }
            Some(needs) => *need(needs) = bytes,
        }
        self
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
