//! A sweep's simplest failing inputs, as a case.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Kernels;
use driftcheck::internals::sweep::{Example, Job};
use driftcheck_core::draft::Draft;

use crate::drivers::Session;

const LONGEST: usize = 1024;

/// The `examples`, repeated to the shortest length at which the kernel still gets them wrong: a
/// fault in a vector body needs a tensor that reaches it.
pub fn found_case(job: &Job, examples: &[Example], session: &mut Session) -> Result<Draft> {
    let draft = |length| job.draft(length, |index| examples[index % examples.len()].input);
    let longest = job.block.min(LONGEST);
    for length in [examples.len(), 8, 16, 32, 64] {
        if (examples.len()..longest).contains(&length)
            && reproduces(&draft(length)?, job, examples, session)
        {
            return draft(length);
        }
    }
    draft(longest)
}

fn reproduces(draft: &Draft, job: &Job, examples: &[Example], session: &mut Session) -> bool {
    let Ok(case) = draft.build() else {
        return false;
    };
    let Ok(answer) = session.run_case(&case, &job.kernel).into_answer() else {
        return false;
    };
    examples.iter().enumerate().all(|(index, example)| {
        let output = answer.tensors().get(example.output);
        output.is_some_and(|output| output.bits(index) == example.actual)
    })
}
