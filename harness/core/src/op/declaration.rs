//! An op, before a case gives it parameters and inputs.

use super::args::Args;
use super::param::Param;
use super::reference::Reference;
use crate::fields::Result;

pub type Built = Result<Box<dyn Reference>>;

pub struct Op {
    pub name: &'static str,
    /// One line for the manual's table of ops.
    pub summary: &'static str,
    pub inputs: &'static [&'static str],
    /// A case that gives one of these is declined by a kernel that never asks for it.
    pub optional_inputs: &'static [&'static str],
    pub params: &'static [Param],
    /// Each output element depends on the input elements at its own index alone.
    pub elementwise: bool,
    /// Checks a case's parameters, and the types and shapes of its inputs.
    pub build: fn(&mut Args<'_>) -> Built,
}

impl Op {
    /// In the order in which a case holds them.
    pub fn all_inputs(&self) -> impl Iterator<Item = &'static str> {
        self.inputs.iter().chain(self.optional_inputs).copied()
    }
}
