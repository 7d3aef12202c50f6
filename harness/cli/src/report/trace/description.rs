//! What a profile does in a node, as words that follow "it".

use driftcheck_core::steps::float_sum::accumulator;
use driftcheck_engine::trace::description::{
    ConvolutionTerms, Description, Factors, Scaling, Walk,
};

use crate::report::behaviour::{path_in_words, set_in_words};
use crate::report::order::at_one_length;

pub fn in_words(description: &Description) -> String {
    match *description {
        Description::Behaviours(ref fit) => path_in_words(fit),
        Description::Coarse(ref with) if with.is_empty() => {
            "takes the activations as they are".to_string()
        }
        Description::Coarse(ref with) => set_in_words(with, &[]),
        Description::Order {
            ref order,
            dtype,
            depth,
        } => {
            let adds = at_one_length(order, dtype, depth);
            // Many kernels for 16-bit floats add in f32, so not doing that is the largest effect.
            if dtype.bits() == 16 && accumulator(order) == Some(dtype) {
                format!("keeps its running sum in {dtype}; and it {adds}")
            } else {
                adds
            }
        }
        Description::Scaling(scaling) => scaling_in_words(scaling),
        Description::Convolution { walk, layout } => walk_in_words(walk, layout),
    }
}

fn scaling_in_words(scaling: Scaling) -> String {
    let range = if scaling.is_symmetric {
        " around zero"
    } else {
        ""
    };
    let places = if scaling.is_by_place {
        " place by place"
    } else {
        ""
    };
    let factors = match scaling.factors {
        Factors::Together => "the product of the two scales",
        Factors::WeightsFirst => "the weights' scale and then by the activations'",
        Factors::ActivationsFirst => "the activations' scale and then by the weights'",
    };
    let bias = if scaling.is_fused {
        ", fused with adding the bias"
    } else {
        ""
    };
    format!(
        "rounds the activations to int8{range}{places}, and multiplies each integer sum by {factors}{bias}"
    )
}

fn walk_in_words(walk: Walk, layout: ConvolutionTerms) -> String {
    let mut words = if walk.is_fused {
        "adds fused products".to_string()
    } else {
        "adds rounded products".to_string()
    };
    words += &match walk.channels_together {
        _ if walk.is_by_columns => " column by column".to_string(),
        _ if layout.taps == 1 || layout.channels == 1 => " in order".to_string(),
        1 => " channel by channel".to_string(),
        all if all >= layout.channels => " tap by tap".to_string(),
        some => format!(" tap by tap for {some} channels at a time"),
    };
    if walk.running_sums > 1 {
        words += &format!(", to {} running sums in turn", walk.running_sums);
    }
    if walk.block < layout.products() {
        words += &format!(", in blocks of {}", walk.block);
    }
    if walk.starts_at_bias {
        words += ", starting at the bias";
    }
    match (layout.has_addend, walk.is_addend_last) {
        (false, _) => words,
        (true, false) => words + ", onto the added tensor",
        (true, true) => words + ", and then the added tensor",
    }
}

#[cfg(test)]
mod tests {
    use driftcheck_core::behaviour::{Behaviour, Behaviours};
    use driftcheck_core::number::DType;

    use super::*;

    fn order_in_words(names: &[&str], dtype: DType, depth: usize) -> String {
        let order = Behaviours::of(names.iter().map(|name| name.parse::<Behaviour>().unwrap()));
        in_words(&Description::Order {
            order,
            dtype,
            depth,
        })
    }

    #[test]
    fn a_tail_is_told_only_if_the_sums_have_one() {
        let at = |depth| {
            order_in_words(
                &["in_lanes(lanes=4, tail=scalar)", "f32_accumulate"],
                DType::F32,
                depth,
            )
        };
        assert!(!at(200).contains("tail"), "{}", at(200));
        assert!(
            at(203).ends_with("adds the tail term by term"),
            "{}",
            at(203)
        );
    }

    #[test]
    fn a_walk_is_told_with_its_groups_its_blocks_and_its_addend() {
        let walk = Walk {
            channels_together: 8,
            is_by_columns: false,
            running_sums: 1,
            block: 72,
            is_fused: false,
            is_addend_last: true,
            starts_at_bias: false,
        };
        let layout = ConvolutionTerms {
            taps: 9,
            tap_columns: 3,
            channels: 20,
            has_bias: true,
            has_addend: true,
        };
        assert_eq!(
            in_words(&Description::Convolution { walk, layout }),
            "adds rounded products tap by tap for 8 channels at a time, in blocks of 72, \
             and then the added tensor"
        );
    }
}
