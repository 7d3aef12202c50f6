//! A test binary as a driver.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};
use std::os::fd::AsFd;

use crate::build_facts;
use crate::kernel::protocol::{self, Greeting, Message};
use crate::kernel::{Kernels, Registry};
use crate::sweep::{self, Job, Sweeper};
use crate::tensor::Tensor;

pub fn serve(mut registry: &Registry) -> io::Result<()> {
    let mut to = BufWriter::new(super::divert_stdout()?);
    let mut from = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));

    let greeting = Greeting {
        target: Some(build_facts::architecture(build_facts::TRIPLE).to_string()),
        offers: registry.offers().clone(),
        facts: build_facts::of_this_binary(),
        features: vec![
            sweep::BLOCKS_FEATURE.to_string(),
            sweep::IN_PROCESS_FEATURE.to_string(),
        ],
    };
    greeting.write(&mut to)?;

    let mut inputs: Vec<Tensor> = Vec::new();
    let mut sweeper: Option<Sweeper> = None;
    while let Some(message) = protocol::read_message(&mut from)? {
        match message {
            Message::Run(request) => {
                // Under qemu, filling new buffers for each block of a sweep would be emulated too.
                let layouts = request
                    .inputs
                    .iter()
                    .map(|spec| (spec.dtype, spec.shape.as_slice()));
                if !layouts
                    .clone()
                    .eq(inputs.iter().map(|input| (input.dtype(), input.shape())))
                {
                    inputs = layouts
                        .map(|(dtype, shape)| Tensor::junk(dtype, shape))
                        .collect();
                }
                inputs
                    .iter_mut()
                    .try_for_each(|input| from.read_exact(input.bytes_mut()))?;
                protocol::write_reply(&mut to, &registry.call(&request, &inputs))?;
            }
            Message::Sweep(json) => {
                let (job, patterns): (Job, _) = serde_json::from_str(&json)?;
                let mut current = match sweeper.take() {
                    Some(current) if *current.job() == job => current,
                    _ => Sweeper::new(job, true).map_err(io::Error::other)?,
                };
                protocol::write_sweep(
                    &mut to,
                    &serde_json::to_string(&current.run(patterns, &mut registry))?,
                )?;
                sweeper = Some(current);
            }
        }
    }
    Ok(())
}
