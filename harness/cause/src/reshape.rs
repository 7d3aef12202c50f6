//! Changing the shapes of a draft's tensors, so that its scales and per-channel parameters follow.

use driftcheck_core::draft::{Content, Draft, Input};
use driftcheck_core::params::Value;
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, coordinates};

/// One axis of one of a draft's tensors. Those are numbered with the inputs first, and then the
/// outputs of a custom op.
#[derive(Clone, Copy, PartialEq)]
pub struct TensorAxis {
    tensor: usize,
    axis: usize,
}

/// Axes that have one length, and change together.
pub struct AxisGroup {
    pub length: usize,
    axes: Vec<TensorAxis>,
}

impl AxisGroup {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.axes.iter().any(|axis| other.axes.contains(axis))
    }
}

/// How many elements along `axis` count as one place. A block stays whole.
fn unit(spec: &Spec, axis: usize) -> usize {
    match spec.blocks {
        Some(format) if spec.packed().is_some() && axis == 1 => format.bytes,
        Some(format)
            if axis + 1 == spec.shape.len() && spec.shape[axis].is_multiple_of(format.values) =>
        {
            format.values
        }
        _ => 1,
    }
}

fn axes(draft: &Draft) -> Vec<(TensorAxis, usize)> {
    let inputs = draft.inputs.iter().map(|input| &input.spec);
    let mut axes = Vec::new();
    for (tensor, spec) in inputs.chain(&draft.outputs).enumerate() {
        for (axis, length) in spec.shape.iter().enumerate() {
            axes.push((TensorAxis { tensor, axis }, length / unit(spec, axis)));
        }
    }
    axes
}

/// The groups that may change together, largest first.
///
/// For a built-in op these are all choices of at most one axis of each input, since the op's own
/// checks refuse the wrong ones. Nothing checks a custom op's shapes, so there all the axes of one
/// length are taken to belong together.
pub fn axis_groups(draft: &Draft) -> Vec<AxisGroup> {
    let is_custom = !draft.outputs.is_empty();
    let mut groups: Vec<AxisGroup> = Vec::new();
    for (axis, length) in axes(draft) {
        if is_custom && let Some(group) = groups.iter_mut().find(|group| group.length == length) {
            group.axes.push(axis);
            continue;
        }
        let can_join = |group: &&AxisGroup| {
            group.length == length && group.axes.iter().all(|own| own.tensor != axis.tensor)
        };
        let join = |group: &AxisGroup| AxisGroup {
            length,
            axes: [&group.axes[..], &[axis]].concat(),
        };
        let joined: Vec<AxisGroup> = groups.iter().filter(can_join).map(join).collect();
        groups.push(AxisGroup {
            length,
            axes: vec![axis],
        });
        groups.extend(joined);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.axes.len()));
    groups
}

/// `draft`, with just the given `places` along the axes of `group`. A place may come more than
/// once.
pub fn select(draft: &Draft, group: &AxisGroup, places: &[usize]) -> Draft {
    let mut changed = draft.clone();
    for &TensorAxis { tensor, axis } in &group.axes {
        let Some(input) = changed.inputs.get_mut(tensor) else {
            let output = &mut changed.outputs[tensor - draft.inputs.len()];
            select_in_spec(output, axis, places);
            continue;
        };
        select_along(input, axis, places);
    }
    for (key, value) in &mut changed.params {
        if let Value::List(values) = value
            && values.len() == group.length
            && follows(draft, key, group)
        {
            *values = pick(values, places);
        }
    }
    changed
}

/// Leaves `input` just the given `places` along `axis`.
pub fn select_along(input: &mut Input, axis: usize, places: &[usize]) {
    let sources = select_in_spec(&mut input.spec, axis, places);
    if let Content::Given(values) = &mut input.content {
        let bits = |index: usize| values.bits(sources[index]);
        *values = Tensor::from_bits(values.dtype(), &input.spec.shape, bits);
    }
}

/// Whether a built-in op's parameter has a value for each channel.
pub fn is_per_channel(key: &str) -> bool {
    matches!(key, "output.scale" | "output.zero_point" | "min" | "max")
}

/// Whether the parameter `key` has a value for each place along `group`.
fn follows(draft: &Draft, key: &str, group: &AxisGroup) -> bool {
    if matches!(key, "multiplier" | "shift") {
        let is_bias = |axis: &TensorAxis| {
            draft
                .inputs
                .get(axis.tensor)
                .is_some_and(|input| input.spec.name == "bias")
        };
        return group.axes.iter().any(is_bias);
    }
    let changed = group.axes[0];
    let Some(input) = draft.inputs.get(changed.tensor) else {
        return false;
    };
    if !is_per_channel(key) {
        return false;
    }
    let axis = match draft.params.iter().find(|(key, _)| key == "output.axis") {
        Some((_, Value::Integer(axis))) => *axis,
        _ => -1,
    };
    axis.rem_euclid(input.spec.shape.len() as i128) == changed.axis as i128
}

fn pick<T: Clone>(values: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&place| values[place].clone()).collect()
}

/// Changes `spec`, and returns the old index of each new element.
fn select_in_spec(spec: &mut Spec, axis: usize, places: &[usize]) -> Vec<usize> {
    let unit = unit(spec, axis);
    let elements_at = |place: &usize| place * unit..(place + 1) * unit;
    let places: Vec<usize> = places.iter().flat_map(elements_at).collect();
    let old_shape = spec.shape.clone();
    spec.shape[axis] = places.len();
    let source = |index| {
        let mut position = coordinates(index, &spec.shape);
        position[axis] = places[position[axis]];
        position
            .iter()
            .zip(&old_shape)
            .fold(0, |at, (along, length)| at * length + along)
    };
    let sources: Vec<usize> = (0..spec.element_count()).map(source).collect();
    if let (Some(old), Some(scale_axis)) = (&spec.quantization, spec.axis()) {
        let slots = if scale_axis.block_size.is_some() {
            // The blocks would be uneven, so each element becomes a block of its own.
            sources.iter().map(|&source| old.slot(source)).collect()
        } else if scale_axis.index == axis {
            places
        } else {
            (0..old.scales.len()).collect()
        };
        let mut scale_axis = scale_axis.in_shape(&spec.shape);
        scale_axis.block_size = scale_axis.block_size.and(Some(1));
        spec.quantization = Some(Quantization {
            scales: pick(&old.scales, &slots),
            zero_points: pick(&old.zero_points, &slots),
            axis: Some(scale_axis),
        });
    }
    sources
}
