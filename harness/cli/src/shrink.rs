//! Making a failing case smaller and simpler, one change at a time, for as long as it keeps failing.

use driftcheck::internals::number::text;
use driftcheck::internals::ops::{Quantization, Spec};
use driftcheck::internals::params::Value;
use driftcheck::internals::suite::Draft;
use driftcheck::internals::tensor::{Tensor, coordinates};

/// Each try is a call of the kernel.
const MOST_TRIES: usize = 20_000;

/// An input's position, and one of its axes.
type InputAxis = (usize, usize);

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
    while shrinker.cut_shapes()
        | shrinker.share_scales()
        | shrinker.flatten()
        | shrinker.simplify_values()
    {}
    shrinker.best
}

/// Halves, then quarters, and so on down to single places.
fn stretches(length: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let sizes = std::iter::successors(Some(length.div_ceil(2)), |&size| {
        (size > 1).then(|| size.div_ceil(2))
    });
    sizes.flat_map(move |size| {
        (0..length)
            .step_by(size.max(1))
            .rev()
            .map(move |start| start..length.min(start + size))
    })
}

fn tensor(draft: &Draft, input: usize) -> &Tensor {
    draft.inputs[input]
        .1
        .as_ref()
        .expect("a draft of a case has its values")
}

fn pick<T: Clone>(values: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&place| values[place].clone()).collect()
}

/// The input with only the `kept` places along `axis`.
fn keep_along(spec: &Spec, values: &Tensor, axis: usize, kept: &[usize]) -> (Spec, Option<Tensor>) {
    let mut cut = spec.clone();
    cut.shape[axis] = kept.len();
    let source = |index| {
        let mut position = coordinates(index, &cut.shape);
        position[axis] = kept[position[axis]];
        position
            .iter()
            .zip(&spec.shape)
            .fold(0, |at, (along, length)| at * length + along)
    };
    let sources: Vec<usize> = (0..cut.element_count()).map(source).collect();
    if let (Some(old), Some(mut along)) = (&spec.quantization, spec.axis()) {
        // Cut blocks are uneven, so each element becomes a block of its own.
        let slots = match along.block_size.as_mut().map(|size| *size = 1) {
            Some(()) => sources.iter().map(|&source| old.slot(source)).collect(),
            None if along.index == axis => kept.to_vec(),
            None => (0..old.scales.len()).collect(),
        };
        cut.quantization = Some(Quantization {
            scales: pick(&old.scales, &slots),
            zero_points: pick(&old.zero_points, &slots),
            axis: Some(along),
        });
    }
    let values = Tensor::from_bits(spec.dtype, &cut.shape, |index| values.bits(sources[index]));
    (cut, Some(values))
}

/// Values that are simpler than `value`, simplest first.
fn simpler(value: f64, is_float: bool) -> Vec<f64> {
    let fewer_digits = (0..8)
        .filter(|_| is_float)
        .filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    let smaller = [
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
    smaller.into_iter().chain(fewer_digits).collect()
}

impl<F: FnMut(&Draft) -> bool> Shrinker<F> {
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

    /// Which axes must shrink together depends on the op, so this offers every choice of at most one axis of each
    /// input, all of one length. The op's own checks refuse the wrong ones.
    fn axis_groups(&self) -> Vec<Vec<InputAxis>> {
        let length = |&(input, axis): &InputAxis| self.best.inputs[input].0.shape[axis];
        let mut groups: Vec<Vec<InputAxis>> = vec![Vec::new()];
        for (input, (spec, _)) in self.best.inputs.iter().enumerate() {
            let axes = (0..spec.shape.len())
                .map(|axis| (input, axis))
                .filter(|axis| length(axis) > 1);
            let joined = axes.flat_map(|axis| {
                let fitting = groups.iter().filter(move |group| {
                    group
                        .first()
                        .is_none_or(|first| length(first) == length(&axis))
                });
                fitting.map(move |group| [&group[..], &[axis]].concat())
            });
            groups.extend(joined.collect::<Vec<_>>());
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        groups.pop();
        groups
    }

    fn cut(&mut self, group: &[InputAxis], length: usize, kept: &[usize]) -> bool {
        let is_last_axis = group[0].1 + 1 == self.best.inputs[group[0].0].0.shape.len();
        self.adopt(|draft| {
            for &(input, axis) in group {
                draft.inputs[input] =
                    keep_along(&draft.inputs[input].0, tensor(draft, input), axis, kept);
            }
            let (output_axis, rank) = (
                draft.params.iter().find(|(key, _)| key == "output.axis"),
                draft.inputs[0].0.shape.len(),
            );
            let follows = |key: &str| match (key, output_axis) {
                ("output.scale" | "output.zero_point", Some((_, Value::Integer(axis)))) => {
                    axis.rem_euclid(rank as i128) == group[0].1 as i128
                }
                (key, _) => is_last_axis && matches!(key, "min" | "max"),
            };
            let following: Vec<bool> = draft.params.iter().map(|(key, _)| follows(key)).collect();
            for ((_, value), follows) in draft.params.iter_mut().zip(following) {
                match value {
                    Value::List(values) if follows && values.len() == length => {
                        *values = pick(values, kept)
                    }
                    _ => {}
                }
            }
        })
    }

    fn cut_shapes(&mut self) -> bool {
        let mut changed = false;
        'again: loop {
            for group in self.axis_groups() {
                let length = self.best.inputs[group[0].0].0.shape[group[0].1];
                // A group that the op refuses would use up the tries.
                for removed in stretches(length).take(128) {
                    let kept: Vec<usize> = (0..length)
                        .filter(|place| !removed.contains(place))
                        .collect();
                    if !kept.is_empty() && self.cut(&group, length, &kept) {
                        changed = true;
                        continue 'again;
                    }
                }
            }
            return changed;
        }
    }

    /// Tries one scale for a whole tensor, in place of one for each channel or block.
    fn share_scales(&mut self) -> bool {
        const TRIED: usize = 64;
        let mut changed = false;
        for input in 0..self.best.inputs.len() {
            let Some(old) = self.best.inputs[input]
                .0
                .quantization
                .clone()
                .filter(|old| old.axis.is_some())
            else {
                continue;
            };
            changed |= (0..old.scales.len().min(TRIED)).any(|slot| {
                let shared = Quantization {
                    scales: vec![old.scales[slot]],
                    zero_points: vec![old.zero_points[slot]],
                    axis: None,
                };
                self.adopt(|draft| draft.inputs[input].0.quantization = Some(shared))
            });
        }
        let is_per_channel =
            |key: &str| matches!(key, "output.scale" | "output.zero_point" | "min" | "max");
        let channels = self
            .best
            .params
            .iter()
            .find_map(|(key, value)| match value {
                Value::List(values) if is_per_channel(key) => Some(values.len()),
                _ => None,
            });
        changed
            | (0..channels.unwrap_or(0).min(TRIED)).any(|slot| {
                self.adopt(|draft| {
                    draft
                        .params
                        .retain(|(key, _)| key != "output.axis" && key != "output.block_size");
                    for (_, value) in draft
                        .params
                        .iter_mut()
                        .filter(|(key, _)| is_per_channel(key))
                    {
                        if let Value::List(values) = value {
                            *value = values[slot].clone();
                        }
                    }
                })
            })
    }

    /// Where the op does not care about rank, one dimension is enough.
    fn flatten(&mut self) -> bool {
        self.best
            .inputs
            .iter()
            .any(|(spec, _)| spec.shape.len() > 1)
            && self.adopt(|draft| {
                for input in 0..draft.inputs.len() {
                    let (values, spec) = (tensor(draft, input), &draft.inputs[input].0);
                    let flat = Spec {
                        shape: vec![values.len()],
                        ..spec.clone()
                    };
                    draft.inputs[input] = (
                        flat,
                        Tensor::from_bytes(spec.dtype, &[values.len()], values.bytes()),
                    );
                }
            })
    }

    fn set(&mut self, input: usize, places: std::ops::Range<usize>, bits: u64) -> bool {
        self.adopt(|draft| {
            draft.inputs[input].1.iter_mut().for_each(|values| {
                places
                    .clone()
                    .for_each(|place| values.set_bits(place, bits))
            })
        })
    }

    fn simplify_values(&mut self) -> bool {
        let mut changed = false;
        for input in 0..self.best.inputs.len() {
            let (length, dtype) = (
                tensor(&self.best, input).len(),
                tensor(&self.best, input).dtype(),
            );
            for places in stretches(length) {
                changed |= places
                    .clone()
                    .any(|place| tensor(&self.best, input).bits(place) != 0)
                    && self.set(input, places, 0);
            }
            // Shorter text first, then smaller: every change goes down in this order, so shrinking ends.
            let rank = |bits: u64| {
                (
                    text::show(bits, dtype).len(),
                    text::value(bits, dtype).abs(),
                )
            };
            for place in 0..length {
                let old = tensor(&self.best, input).bits(place);
                let values = simpler(text::value(old, dtype), dtype.is_float());
                let mut candidates = values
                    .into_iter()
                    .map(|value| Tensor::from_values(dtype, &[], |_| value).bits(0));
                changed |= candidates
                    .any(|new| rank(new) < rank(old) && self.set(input, place..place + 1, new));
            }
        }
        changed
    }
}
