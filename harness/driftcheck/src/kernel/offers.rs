//! A source of kernels, and what it offers.

use std::collections::{BTreeMap, BTreeSet};

use driftcheck_core::computation::Computation;
use driftcheck_core::tensor::Tensor;

use super::{Feature, Reply, Request, Returns};
use crate::suite::Case;

/// The kernel name under which a custom op's reference is called.
pub const REFERENCE: &str = "@reference";

/// Something that offers kernels.
pub trait Kernels {
    fn offers(&self) -> &Offers;

    /// Calls the kernel in each of the request's surroundings, if its source can.
    fn call_in_each(&mut self, request: &Request, inputs: &[Tensor]) -> Returns;

    /// Calls the kernel once. A write outside its tensors is an error.
    fn call(&mut self, request: &Request, inputs: &[Tensor]) -> Reply {
        self.call_in_each(request, inputs).into_reply()
    }

    /// Calls `kernel` on the case's own inputs.
    fn run_case(&mut self, case: &Computation, kernel: &str) -> Reply {
        self.call(&Request::new(case, kernel), &case.inputs)
    }

    /// Whether the source of the kernel that `request` names has declared `feature`.
    fn declares(&self, _request: &Request, _feature: Feature) -> bool {
        false
    }
}

/// For each op, the kernels that have it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Offers(BTreeMap<String, BTreeSet<String>>);

impl Offers {
    /// Returns false if the kernel had the op already.
    pub fn add(&mut self, kernel: &str, op: &str) -> bool {
        let kernels = self.0.entry(op.to_string()).or_default();
        kernels.insert(kernel.to_string())
    }

    pub fn has(&self, kernel: &str, op: &str) -> bool {
        self.0
            .get(op)
            .is_some_and(|kernels| kernels.contains(kernel))
    }

    /// Each kernel with each of its ops, references included.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(op, kernels)| {
            let kernels = kernels.iter();
            kernels.map(move |kernel| (kernel.as_str(), op.as_str()))
        })
    }

    /// The name of every kernel, without the references.
    pub fn kernels(&self) -> BTreeSet<&str> {
        let kernels = self.pairs().map(|(kernel, _)| kernel);
        kernels.filter(|&kernel| kernel != REFERENCE).collect()
    }

    /// The kernels that offer `op`, without its reference.
    pub fn for_op<'a>(&'a self, op: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let kernels = self.0.get(op).into_iter().flatten().map(String::as_str);
        kernels.filter(|&kernel| kernel != REFERENCE)
    }

    /// The kernels that can run `case`.
    pub(crate) fn for_case<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a str> {
        self.for_op(&case.op).filter(|kernel| case.is_for(kernel))
    }
}
