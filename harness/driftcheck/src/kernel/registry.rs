//! Kernels that are closures in this process.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use driftcheck_core::tensor::Tensor;

use super::{Call, Feature, Kernels, Offers, Outcome, Reply, Request, Stop};

type Kernel = Box<dyn Fn(&mut Call<'_>) -> Outcome + Send + Sync>;

#[derive(Default)]
pub struct Registry {
    offers: Offers,
    /// By the kernel's name, and then by op.
    kernels: BTreeMap<String, BTreeMap<String, Kernel>>,
}

impl Registry {
    /// Returns false if that kernel had the op already.
    pub fn add(&mut self, kernel: &str, op: &str, run: Kernel) -> bool {
        let ops = self.kernels.entry(kernel.to_string()).or_default();
        ops.insert(op.to_string(), run);
        self.offers.add(kernel, op)
    }
}

impl Kernels for &Registry {
    fn offers(&self) -> &Offers {
        &self.offers
    }

    fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Reply {
        let Request { kernel, op, .. } = request;
        let Some(run) = self.kernels.get(kernel).and_then(|ops| ops.get(op)) else {
            return Reply::Error(format!("there is no kernel `{kernel}` for {op}"));
        };
        let mut outputs = request.junk_outputs();
        let outcome = catch_unwind(AssertUnwindSafe(|| match request.block {
            Some(block) => call_in_blocks(run, request, block, inputs, &mut outputs),
            None => call_whole(run, request, inputs, &mut outputs),
        }));
        match outcome {
            Ok(Ok(())) => Reply::of_outputs(&request.outputs, outputs),
            Ok(Err(Stop(reply))) => reply,
            Err(panic) => Reply::Error(format!("it panicked: {}", panic_message(&*panic))),
        }
    }

    fn declares(&self, _request: &Request, _feature: Feature) -> bool {
        true
    }
}

fn panic_message(panic: &dyn Any) -> &str {
    match panic.downcast_ref::<String>() {
        Some(message) => message,
        None => panic.downcast_ref::<&str>().unwrap_or(&"with no message"),
    }
}

fn call_whole(
    kernel: &Kernel,
    request: &Request,
    inputs: &[Tensor],
    outputs: &mut [Tensor],
) -> Outcome {
    let inputs: Vec<&[u8]> = inputs.iter().map(Tensor::bytes).collect();
    kernel(&mut Call {
        request,
        inputs: &inputs,
        outputs: outputs
            .iter_mut()
            .map(|output| Some(output.bytes_mut()))
            .collect(),
    })
}

/// Calls the kernel on each `block` elements in turn, as if each were a case of its own.
fn call_in_blocks(
    kernel: &Kernel,
    request: &Request,
    block: usize,
    inputs: &[Tensor],
    outputs: &mut [Tensor],
) -> Outcome {
    let [input] = inputs else {
        return Err(Stop::error(
            "only an op with one input can be called in blocks",
        ));
    };
    let mut request = request.clone();
    for spec in request.inputs.iter_mut().chain(&mut request.outputs) {
        spec.shape = vec![block];
    }
    let mut output_blocks = Vec::new();
    for output in outputs {
        let bytes = block * output.dtype().size();
        output_blocks.push(output.bytes_mut().chunks_mut(bytes));
    }
    for input_block in input.bytes().chunks(block * input.dtype().size()) {
        // Borrowing each block anew lets it live no longer than the input's.
        let next_blocks = output_blocks
            .iter_mut()
            .map(|blocks| blocks.next().map(|bytes| &mut *bytes));
        kernel(&mut Call {
            request: &request,
            inputs: &[input_block],
            outputs: next_blocks.collect(),
        })?;
    }
    Ok(())
}
