//! The two things that are compared, and running both as an application would.

use std::collections::HashMap;

use driftcheck::internals::error::{Result, both};
use driftcheck::internals::suite::Profile;
use driftcheck_core::tensor::Tensor;

use super::batch;
use super::layout::converted;
use super::model::Model;
use super::runtime::{Named, Runtime};

/// A model's outputs, but for those that cannot leave the runtime.
pub type Outputs = HashMap<String, Tensor>;

/// What sets the second side apart from the first, beside its profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contrast {
    Nothing,
    /// It runs another form of the model.
    Model,
    /// It runs each sample as the first of this many.
    Batch(usize),
}

/// One model under one profile.
pub struct Runner<'a> {
    /// What this side is called. It is the profile's name, unless both sides have one profile.
    pub name: String,
    pub profile: &'a Profile,
    pub model: &'a dyn Model,
    pub runtime: Runtime,
}

impl Runner<'_> {
    /// `inputs`, with each float in the type that this model takes.
    pub fn adapt(&self, inputs: &Named) -> Named {
        let adapted = |(name, tensor): &(String, Tensor)| {
            let input = self
                .model
                .inputs()
                .iter()
                .find(|input| input.name == *name)?;
            Some((
                name.clone(),
                converted(tensor.clone(), input.element.held_as()),
            ))
        };
        inputs.iter().filter_map(adapted).collect()
    }

    /// The inner error is the runtime's reason for refusing.
    pub fn try_run(&mut self, inputs: &Named) -> Result<Result<Outputs, String>> {
        let ran = self.runtime.run_untraced(inputs.clone())?;
        let named = |values| {
            let pairs = self.model.outputs().into_iter().zip::<Vec<_>>(values);
            pairs
                .filter_map(|(name, value)| Some((name, value?)))
                .collect()
        };
        Ok(ran.map(named))
    }

    /// `sample` names the inputs' file, for the error.
    pub fn run(&mut self, inputs: &Named, sample: Option<&str>) -> Result<Outputs> {
        self.try_run(inputs)?.map_err(|why| {
            let on = sample.map_or(String::new(), |sample| format!(" on {sample}"));
            let cause = format!("on {}, the model does not run{on}: {why}", self.name);
            self.model.place().error(cause)
        })
    }
}

/// Does the same with both sides at once. `work` is also given the side's position.
pub fn side_by_side<S: Send, T: Send>(
    [first, second]: [S; 2],
    work: impl Fn(S, usize) -> Result<T> + Sync,
) -> Result<[T; 2]> {
    std::thread::scope(|scope| {
        let first = scope.spawn(|| work(first, 0));
        let second = work(second, 1);
        let first = first.join();
        let first = first.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
        both(first, second).map(Into::into)
    })
}

impl Contrast {
    pub fn is_batch(self) -> bool {
        matches!(self, Self::Batch(_))
    }

    /// One output of both sides, for the sample alone, and in the wider of their float types.
    pub fn comparable(self, first: Tensor, second: Tensor) -> [Tensor; 2] {
        let own_part = self
            .is_batch()
            .then(|| batch::corner(&second, first.shape()));
        let second = own_part.flatten().unwrap_or(second);
        let types = [first.dtype(), second.dtype()];
        let wider = types[usize::from(types[1].bits() > types[0].bits())];
        [first, second].map(|tensor| converted(tensor, wider))
    }
}
