//! One core's share of a sweep.

use std::ops::Range;

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::{Feature, Kernels};
use driftcheck::internals::sweep::{Halt, Job, Sweeper, Tally};

use crate::drivers::Session;
use crate::records::FileDigests;

pub struct Worker<'a> {
    /// It has just the driver of the kernel.
    session: Session,
    /// The kernel that gives the right answers, if the built-in reference does not.
    truth: Option<(&'a str, Session)>,
    job: &'a Job,
    /// `None` if the driver computes the reference and compares by itself.
    on_host: Option<Sweeper>,
}

impl<'a> Worker<'a> {
    pub fn new(session: Session, truth: Option<(&'a str, Session)>, job: &'a Job) -> Result<Self> {
        let driver = &session.drivers[0];
        let has = |feature| driver.greeting.declares(feature);
        // A pipe is slower than native code, and emulation is slower than a pipe.
        let on_host = if has(Feature::Sweeps) && driver.is_native() && truth.is_none() {
            None
        } else {
            Some(Sweeper::new(job.clone(), has(Feature::Blocks))?)
        };
        Ok(Self {
            session,
            truth,
            job,
            on_host,
        })
    }

    /// Changes whenever the program of the kernel or of the truth does.
    pub fn build_digest(&self) -> String {
        let mut digest = self.session.drivers[0].program.digest();
        if let Some((_, session)) = &self.truth {
            digest += &session.drivers[0].program.digest();
        }
        digest
    }

    /// The files that the answers of the kernel and of the truth have depended on so far.
    pub fn files(&mut self) -> FileDigests {
        let mut files = self.session.files();
        if let Some((_, session)) = &mut self.truth {
            files.merge(&session.files());
        }
        files
    }

    pub(super) fn run(&mut self, piece: Range<u64>) -> Result<Tally, Halt> {
        let Some(sweeper) = &mut self.on_host else {
            let message = serde_json::json!([self.job, piece]).to_string();
            let result = self.session.drivers[0].sweep(&message);
            return result.unwrap_or_else(|fault| Err(Halt::of(&fault)));
        };
        let truth = self
            .truth
            .as_mut()
            .map(|(kernel, session)| (*kernel, session as &mut dyn Kernels));
        let result = sweeper.run(piece, &mut self.session, truth);
        self.session.check_so_far().map_err(Halt::failed)?;
        result
    }

    /// Ends its drivers. One that ends badly casts doubt on everything that it answered.
    pub(super) fn finish(self) -> Result<(), Halt> {
        self.session.finish().map_err(Halt::failed)?;
        match self.truth {
            Some((_, session)) => session.finish().map_err(Halt::failed),
            None => Ok(()),
        }
    }
}
