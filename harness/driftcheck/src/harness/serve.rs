//! A test binary as a driver.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};
use std::os::fd::AsFd;

use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use super::stdout;
use crate::kernel::protocol::{self, Greeting, Message};
use crate::kernel::{Feature, Kernels, Registry, Request};
use crate::sweep::{Job, Sweeper};
use crate::{build_facts, targets};

/// Answers requests until stdin ends.
pub fn serve(mut registry: &Registry) -> io::Result<()> {
    let mut to = BufWriter::new(stdout::divert()?);
    let mut from = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    greeting(registry).write(&mut to)?;

    let mut inputs: Vec<Tensor> = Vec::new();
    let mut last_sweeper: Option<Sweeper> = None;
    while let Some(message) = protocol::read_message(&mut from)? {
        match message {
            Message::Run(request) => {
                read_inputs(&mut from, &request, &mut inputs)?;
                let mut written = Ok(());
                registry.answer(&request, &inputs, |reply, breaches| {
                    if written.is_ok() {
                        written = protocol::write_reply(&mut to, reply, &breaches);
                    }
                });
                written?;
            }
            Message::Sweep(json) => {
                let (job, patterns): (Job, _) = serde_json::from_str(&json)?;
                let mut sweeper = match last_sweeper.take() {
                    Some(last) if *last.job() == job => last,
                    _ => Sweeper::new(job, true).map_err(io::Error::other)?,
                };
                let result = sweeper.run(patterns, &mut registry, None);
                protocol::write_sweep(&mut to, &serde_json::to_string(&result)?)?;
                last_sweeper = Some(sweeper);
            }
        }
    }
    Ok(())
}

fn greeting(registry: &Registry) -> Greeting {
    Greeting {
        target: Some(targets::architecture(targets::TRIPLE).to_string()),
        offers: (&registry).offers().clone(),
        facts: build_facts::of_this_binary(),
        features: Feature::ALL.into(),
        files: Vec::new(),
        process: Some(std::process::id()),
    }
}

/// Reuses the last request's `inputs` if they fit. Under qemu, filling new ones for each block of a
/// sweep is slow.
fn read_inputs(
    from: &mut impl Read,
    request: &Request,
    inputs: &mut Vec<Tensor>,
) -> io::Result<()> {
    let specs = &request.inputs;
    let fits = |(spec, input): (&Spec, &Tensor)| {
        spec.dtype == input.dtype() && spec.shape == input.shape()
    };
    if specs.len() != inputs.len() || !specs.iter().zip(&*inputs).all(fits) {
        let junk = |spec: &Spec| Tensor::junk(spec.dtype, &spec.shape);
        *inputs = specs.iter().map(junk).collect();
    }
    for input in inputs {
        from.read_exact(input.bytes_mut())?;
    }
    Ok(())
}
