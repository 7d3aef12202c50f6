//! Kernels that are closures in this process.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use driftcheck_core::symptom::Symptom;
use driftcheck_core::tensor::Tensor;

use super::fp_mode::SavedMode;
use super::guarded::IS_MISALIGNED;
use super::placed::Placed;
use super::surrounding::{Needs, Placement, Surrounding};
use super::{Call, Feature, Kernels, Offers, Outcome, Reply, Request, Returns, Stop};

type KernelFunction = Box<dyn Fn(&mut Call<'_>) -> Outcome + Send + Sync>;

struct Kernel {
    run: KernelFunction,
    needs: Needs,
}

#[derive(Default)]
pub struct Registry {
    offers: Offers,
    /// By the kernel's name, and then by op.
    kernels: BTreeMap<String, BTreeMap<String, Kernel>>,
    /// The name and op of the kernel that was added last.
    last: (String, String),
}

impl Registry {
    /// Returns false if that kernel had the op already.
    pub fn add(&mut self, kernel: &str, op: &str, run: KernelFunction) -> bool {
        let ops = self.kernels.entry(kernel.to_string()).or_default();
        ops.insert(
            op.to_string(),
            Kernel {
                run,
                needs: Needs::default(),
            },
        );
        self.last = (kernel.to_string(), op.to_string());
        self.offers.add(kernel, op)
    }

    pub fn needs_of_last(&mut self) -> Option<&mut Needs> {
        let (kernel, op) = &self.last;
        Some(&mut self.kernels.get_mut(kernel)?.get_mut(op)?.needs)
    }

    /// Calls the kernel in each surrounding, for as long as it gives outputs. `on_reply` gets each
    /// reply with its breaches, or `None` for one that is the same as the first.
    pub fn answer(
        &self,
        request: &Request,
        inputs: &[Tensor],
        mut on_reply: impl FnMut(Option<&Reply>, Vec<Symptom>),
    ) -> Reply {
        let kernel = self
            .kernels
            .get(&request.kernel)
            .and_then(|ops| ops.get(&request.op));
        let call = |surrounding| match kernel {
            Some(kernel) => kernel.call(request, inputs, surrounding),
            None => {
                let Request { kernel, op, .. } = request;
                (
                    Reply::Error(format!("there is no kernel `{kernel}` for {op}")),
                    Vec::new(),
                )
            }
        };
        let (first, breaches) = call(request.first_surrounding());
        on_reply(Some(&first), breaches);
        let mut goes_on = first.has_outputs();
        for &surrounding in request.surroundings.iter().skip(1) {
            if !goes_on {
                break;
            }
            let (reply, breaches) = call(surrounding);
            goes_on = reply.has_outputs();
            on_reply((!reply.has_bytes_of(&first)).then_some(&reply), breaches);
        }
        first
    }
}

impl Kernels for &Registry {
    fn offers(&self) -> &Offers {
        &self.offers
    }

    fn call_in_each(&mut self, request: &Request, inputs: &[Tensor]) -> Returns {
        let (mut others, mut breaches) = (Vec::new(), Vec::new());
        let mut is_first = true;
        let first = self.answer(request, inputs, |reply, more| {
            if !std::mem::take(&mut is_first) {
                others.push(reply.cloned());
            }
            breaches.extend(more);
        });
        Returns {
            first,
            others,
            breaches,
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

#[allow(unsafe_code, reason = "Rust's library cannot raise a signal")]
fn mark(request: &Request) {
    if request.is_marked {
        // qemu 8.2 and later report only a signal that has a handler.
        extern "C" fn ignore(_: libc::c_int) {}
        // SAFETY: neither call touches our memory, and the handler does nothing.
        unsafe {
            libc::signal(libc::SIGUSR2, ignore as *const () as libc::sighandler_t);
            libc::raise(libc::SIGUSR2);
        }
    }
}

impl Kernel {
    fn call(
        &self,
        request: &Request,
        inputs: &[Tensor],
        surrounding: Surrounding,
    ) -> (Reply, Vec<Symptom>) {
        let mut outputs = request.outputs_filled_with(surrounding.filler);
        let mut breaches = Vec::new();
        let mode = SavedMode::now();
        let outcome = match request.block {
            Some(block) => self.call_in_blocks(request, block, inputs, &mut outputs),
            None => {
                let inputs = Vec::from_iter(inputs.iter().map(Tensor::bytes));
                let outputs = outputs.iter_mut().map(Tensor::bytes_mut).collect();
                self.call_placed(request, &inputs, outputs, surrounding, &mut breaches)
            }
        };
        breaches.extend(mode.restore().into_iter().map(Symptom::LeavesMode));
        match outcome {
            Ok(()) => (Reply::of_outputs(&request.outputs, outputs), breaches),
            Err(Stop(reply)) => (reply, Vec::new()),
        }
    }

    fn run(&self, mut call: Call<'_>) -> Outcome {
        mark(call.request);
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.run)(&mut call)));
        mark(call.request);
        call.unless_unasked(outcome.unwrap_or_else(|panic| {
            Err(Stop::error(format_args!(
                "it panicked: {}",
                panic_message(&*panic)
            )))
        }))
    }

    /// Calls the kernel on copies of the tensors, which lie as `surrounding` says.
    fn call_placed(
        &self,
        request: &Request,
        inputs: &[&[u8]],
        mut outputs: Vec<&mut [u8]>,
        surrounding: Surrounding,
        breaches: &mut Vec<Symptom>,
    ) -> Outcome {
        let specs = request.inputs.iter().chain(&request.outputs);
        let contents = inputs
            .iter()
            .copied()
            .chain(outputs.iter().map(|output| &**output));
        let mut placed = Vec::new();
        for (spec, content) in specs.zip(contents) {
            placed.push(Placed::new(
                spec,
                content,
                placed.len(),
                self.needs,
                surrounding,
            ));
        }
        let (placed_inputs, placed_outputs) = placed.split_at_mut(inputs.len());

        IS_MISALIGNED.set(surrounding.placement == Placement::Shifted);
        let outcome = self.run(Call {
            request,
            inputs: &Vec::from_iter(placed_inputs.iter_mut().map(|input| &*input.bytes())),
            outputs: placed_outputs
                .iter_mut()
                .map(|output| Some(output.bytes()))
                .collect(),
            threads: surrounding.threads,
            asked: 0.into(),
        });
        IS_MISALIGNED.set(false);

        for (output, placed) in outputs.iter_mut().zip(placed_outputs) {
            output.copy_from_slice(placed.bytes());
        }
        for ((spec, given), placed) in request.inputs.iter().zip(inputs).zip(placed_inputs) {
            if placed.bytes() != *given {
                breaches.push(Symptom::ChangesInput {
                    tensor: spec.name.clone(),
                });
            }
        }
        // In this order, the next call's tensors get the same addresses.
        placed
            .into_iter()
            .rev()
            .for_each(|tensor| tensor.finish(breaches));
        outcome
    }

    /// Calls the kernel on each `block` elements in turn, as if each were a case of its own.
    fn call_in_blocks(
        &self,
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
        let request = &mut request.clone();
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
            let outputs = output_blocks
                .iter_mut()
                .map(|blocks| blocks.next().map(|bytes| &mut *bytes));
            let inputs = &[input_block];
            // A sweep makes billions of elements, so they are copied only for a kernel that needs it.
            if self.needs == Needs::default() {
                self.run(Call {
                    request,
                    inputs,
                    outputs: outputs.collect(),
                    threads: 1,
                    asked: 0.into(),
                })?;
            } else {
                let outputs = outputs.flatten().collect();
                self.call_placed(
                    request,
                    inputs,
                    outputs,
                    Surrounding::USUAL,
                    &mut Vec::new(),
                )?;
            }
        }
        Ok(())
    }
}
