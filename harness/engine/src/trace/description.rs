//! What a profile was found to do in a node.

use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::number::DType;

pub use super::order::{ConvolutionTerms, Walk};
pub use super::scaling::{Factors, Scaling};

#[derive(Debug, PartialEq)]
pub enum Description {
    Behaviours(BehavesAs),
    /// What it does to its operands before it adds. That may be nothing.
    Coarse(Behaviours),
    /// How it adds `depth` terms of `dtype`.
    Order {
        order: Behaviours,
        dtype: DType,
        depth: usize,
    },
    Scaling(Scaling),
    Convolution {
        walk: Walk,
        layout: ConvolutionTerms,
    },
}

/// Gives the words that follow "it". A stored trace keeps them, as no rule can spell every cause.
pub type Wording = fn(&Description) -> String;

impl Description {
    /// As much of it as a rule can state.
    pub fn behaves_as(&self) -> BehavesAs {
        match self {
            Self::Behaviours(fit) => fit.clone(),
            Self::Coarse(order) | Self::Order { order, .. } => BehavesAs::Whole(order.clone()),
            Self::Scaling(scaling) => BehavesAs::Whole(scaling.behaviours()),
            Self::Convolution { walk, layout } => BehavesAs::Whole(walk.behaviours(*layout)),
        }
    }
}
