//! Making a failing case smaller and simpler, one change at a time, for as long as it keeps
//! failing.

use std::ops::Range;

use driftcheck_cause::reshape::{self, is_per_channel};
use driftcheck_core::blocks::{Block, BlockFormat};
use driftcheck_core::draft::{Content, Draft, Input};
use driftcheck_core::number::{DType, text};
use driftcheck_core::params::Value;
use driftcheck_core::quantization::Quantization;
use driftcheck_core::tensor::Tensor;

/// Each try is a call of the kernel.
const MOST_TRIES: usize = 20_000;
/// A group of axes that the op refuses would otherwise use up the tries.
const MOST_CUTS_OF_A_GROUP: usize = 128;
const MOST_SCALES_TRIED: usize = 64;

struct Shrinker<F> {
    best: Draft,
    fails: F,
    tries: usize,
}

/// `fails` says whether a draft is a valid case on which the kernel still fails.
pub fn shrink(draft: Draft, fails: impl FnMut(&Draft) -> bool) -> Draft {
    let mut shrinker = Shrinker {
        best: draft,
        fails,
        tries: 0,
    };
    loop {
        let changes = [
            shrinker.cut_shapes(),
            shrinker.share_input_scales(),
            shrinker.share_parameters(),
            shrinker.flatten(),
            shrinker.simplify_values(),
        ];
        if !changes.contains(&true) {
            return shrinker.best;
        }
    }
}

/// Like [`shrink`], but the values that are left stay as they were.
pub fn cut_shapes(draft: Draft, fails: impl FnMut(&Draft) -> bool) -> Draft {
    let mut shrinker = Shrinker {
        best: draft,
        fails,
        tries: 0,
    };
    shrinker.cut_shapes();
    shrinker.best
}

/// Halves, then quarters, and so on down to single places.
fn stretches(length: usize) -> impl Iterator<Item = Range<usize>> {
    let sizes = std::iter::successors(Some(length.div_ceil(2)), |&size| {
        (size > 1).then(|| size.div_ceil(2))
    });
    sizes.flat_map(move |size| {
        let starts = (0..length).step_by(size.max(1)).rev();
        starts.map(move |start| start..length.min(start + size))
    })
}

/// The bits of values that are simpler than `bits`, simplest first.
fn simpler(bits: u64, dtype: DType) -> Vec<u64> {
    let value = dtype.decode(bits);
    let mut values = vec![
        0.0,
        1.0,
        -1.0,
        0.5,
        1.5,
        2.5,
        value.abs(),
        (value / 2.0).trunc(),
        value.fract(),
        value.trunc(),
    ];
    if dtype.is_float() {
        values.extend((0..8).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok()));
    }
    // Shorter text first, then smaller: every change goes down in this order, so shrinking ends.
    let rank = |bits: u64| (text::show(bits, dtype).len(), dtype.decode(bits).abs());
    let candidates = values.into_iter().map(|value| dtype.encode(value));
    candidates
        .filter(|&candidate| rank(candidate) < rank(bits))
        .collect()
}

impl<F: FnMut(&Draft) -> bool> Shrinker<F> {
    fn is_custom(&self) -> bool {
        !self.best.outputs.is_empty()
    }

    fn values(&self, input: usize) -> &Tensor {
        self.best.inputs[input]
            .tensor()
            .expect("a draft of a case has its values")
    }

    /// Keeps `change` if the kernel still fails after it, and says whether it does.
    fn adopt(&mut self, change: impl FnOnce(&mut Draft)) -> bool {
        self.tries += 1;
        if self.tries > MOST_TRIES {
            return false;
        }
        let mut candidate = self.best.clone();
        change(&mut candidate);
        let fails = (self.fails)(&candidate);
        if fails {
            self.best = candidate;
        }
        fails
    }

    fn cut_shapes(&mut self) -> bool {
        let mut changed = false;
        while self.cut_once() {
            changed = true;
        }
        changed
    }

    fn cut_once(&mut self) -> bool {
        for group in reshape::axis_groups(&self.best) {
            for removed in stretches(group.length).take(MOST_CUTS_OF_A_GROUP) {
                let kept: Vec<usize> = (0..group.length)
                    .filter(|place| !removed.contains(place))
                    .collect();
                let cut = |draft: &mut Draft| *draft = reshape::select(draft, &group, &kept);
                if !kept.is_empty() && self.adopt(cut) {
                    return true;
                }
            }
        }
        false
    }

    /// Tries one scale for a whole input, in place of one for each channel or block.
    fn share_input_scales(&mut self) -> bool {
        let mut changed = false;
        for input in 0..self.best.inputs.len() {
            let quantization = self.best.inputs[input].spec.quantization.clone();
            let Some(old) = quantization.filter(|old| old.axis.is_some() && !self.is_custom())
            else {
                continue;
            };
            let slots = old.scales.iter().zip(&old.zero_points);
            changed |= slots.take(MOST_SCALES_TRIED).any(|(&scale, &zero_point)| {
                let shared = Quantization::per_tensor(scale, zero_point);
                self.adopt(|draft| draft.inputs[input].spec.quantization = Some(shared))
            });
        }
        changed
    }

    /// Tries one channel's parameters for every channel.
    fn share_parameters(&mut self) -> bool {
        if self.is_custom() {
            return false;
        }
        let mut params = self.best.params.iter();
        let channels = params.find_map(|(key, value)| match value {
            Value::List(values) if is_per_channel(key) => Some(values.len()),
            _ => None,
        });
        let share = |draft: &mut Draft, channel: usize| {
            draft
                .params
                .retain(|(key, _)| key != "output.axis" && key != "output.block_size");
            for (key, value) in &mut draft.params {
                if let Value::List(values) = value
                    && is_per_channel(key)
                {
                    *value = values[channel].clone();
                }
            }
        };
        (0..channels.unwrap_or(0).min(MOST_SCALES_TRIED))
            .any(|channel| self.adopt(|draft| share(draft, channel)))
    }

    /// Where a built-in op does not care about rank, one dimension is enough.
    fn flatten(&mut self) -> bool {
        let specs = || self.best.inputs.iter().map(|input| &input.spec);
        if self.is_custom()
            || specs().all(|spec| spec.shape.len() <= 1)
            || specs().any(|spec| spec.axis().is_some())
        {
            return false;
        }
        let flat = |input: usize| {
            let values = self.values(input);
            let flat =
                Tensor::from_bits(values.dtype(), &[values.len()], |index| values.bits(index));
            Input::given(&self.best.inputs[input].spec, flat)
        };
        let inputs = (0..self.best.inputs.len()).map(flat).collect();
        self.adopt(|draft| draft.inputs = inputs)
    }

    fn set(&mut self, input: usize, places: Range<usize>, bits: u64) -> bool {
        self.adopt(|draft| {
            if let Content::Given(values) = &mut draft.inputs[input].content {
                places.for_each(|place| values.set_bits(place, bits));
            }
        })
    }

    /// Tries `change` on one block of an input, unless it changes nothing.
    fn change_block(
        &mut self,
        input: usize,
        format: &'static BlockFormat,
        index: usize,
        change: impl FnOnce(&mut Block<'_>),
    ) -> bool {
        let old = format.block(self.values(input).bytes(), index);
        let mut new = old.clone();
        change(&mut new);
        if new.bytes == old.bytes {
            return false;
        }
        new.update_sums();
        let bytes = new.bytes.into_owned();
        self.adopt(|draft| {
            if let Content::Given(blocks) = &mut draft.inputs[input].content {
                blocks.bytes_mut()[index * format.bytes..][..format.bytes].copy_from_slice(&bytes);
            }
        })
    }

    /// Tries scales of 1, and the code of zero for runs of codes.
    fn simplify_blocks(&mut self, input: usize, format: &'static BlockFormat) -> bool {
        let zero = format.code_of_zero() as f64;
        let mut changed = false;
        for index in 0..self.values(input).shape()[0] {
            changed |= self.change_block(input, format, index, |block| {
                let codes = block.codes();
                let mut simple = Block::with_unit_scales(format);
                simple.set_codes(codes.into_iter().map(|code| code as f64));
                simple.update_sums();
                *block = simple;
            });
            for places in stretches(format.values) {
                changed |= self.change_block(input, format, index, |block| {
                    places.for_each(|place| block.set("code", place, zero))
                });
            }
        }
        changed
    }

    fn simplify_values(&mut self) -> bool {
        let mut changed = false;
        for input in 0..self.best.inputs.len() {
            if let Some(format) = self.best.inputs[input].spec.packed() {
                changed |= self.simplify_blocks(input, format);
                continue;
            }
            let (length, dtype) = (self.values(input).len(), self.values(input).dtype());
            for places in stretches(length) {
                let is_zero = |place| self.values(input).bits(place) == 0;
                if !places.clone().all(is_zero) {
                    changed |= self.set(input, places, 0);
                }
            }
            for place in 0..length {
                let candidates = simpler(self.values(input).bits(place), dtype);
                changed |= candidates
                    .into_iter()
                    .any(|bits| self.set(input, place..place + 1, bits));
            }
        }
        changed
    }
}
