//! Kernels that are closures in this process.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Call, Kernels, Offers, Outcome, Reply, Request, Stop};
use crate::tensor::{Answer, Tensor};

type Kernel = Box<dyn Fn(&mut Call<'_>) -> Outcome + Send + Sync>;

#[derive(Default)]
pub struct Registry {
    offers: Offers,
    /// By kernel and op.
    kernels: HashMap<(String, String), Kernel>,
}

impl Registry {
    /// False if that kernel already had the op.
    pub fn add(&mut self, kernel: &str, op: &str, run: Kernel) -> bool {
        self.kernels
            .insert((kernel.to_string(), op.to_string()), run);
        self.offers.add(kernel, op)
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

fn call_in_blocks(
    kernel: &Kernel,
    request: &Request,
    block: usize,
    inputs: &[Tensor],
    outputs: &mut [Tensor],
) -> Outcome {
    let mut request = request.clone();
    request
        .inputs
        .iter_mut()
        .chain(&mut request.outputs)
        .for_each(|spec| spec.shape = vec![block]);
    let [input] = inputs else {
        return Err(Stop::error(
            "only an op with one input can be called in blocks",
        ));
    };
    let block_of = |tensor: &Tensor| block * tensor.dtype().size();
    let mut pieces: Vec<_> = outputs
        .iter_mut()
        .map(|output| (block_of(output), output))
        .map(|(size, output)| output.bytes_mut().chunks_mut(size))
        .collect();
    input.bytes().chunks(block_of(input)).try_for_each(|piece| {
        kernel(&mut Call {
            request: &request,
            inputs: &[piece],
            outputs: pieces
                .iter_mut()
                .map(|rest| rest.next().map(|bytes| &mut *bytes))
                .collect(),
        })
    })
}

impl Kernels for &Registry {
    fn offers(&self) -> &Offers {
        &self.offers
    }

    fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Reply {
        let Some(kernel) = self
            .kernels
            .get(&(request.kernel.clone(), request.op.clone()))
        else {
            return Reply::Error(format!(
                "there is no kernel `{}` for {}",
                request.kernel, request.op
            ));
        };
        let mut outputs = request.junk_outputs();
        let outcome = catch_unwind(AssertUnwindSafe(|| match request.block {
            Some(block) => call_in_blocks(kernel, request, block, inputs, &mut outputs),
            None => call_whole(kernel, request, inputs, &mut outputs),
        }));
        match outcome {
            Ok(Ok(())) => Reply::Answer(Answer::Outputs(outputs)),
            Ok(Err(Stop(reply))) => reply,
            Err(panic) => {
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Reply::Error(format!(
                    "it panicked: {}",
                    message.unwrap_or("with no message")
                ))
            }
        }
    }
}
