//! A sample as the first of a batch. Each of its tensors is then the leading corner of the batch's.

use driftcheck_core::tensor::{Tensor, coordinates, element_count};

use super::model::{Dimension, Model, ModelInput};
use super::runtime::Named;

/// For each row of a tensor of `small`, its bytes, and where they start in a tensor of `large`.
/// `None` unless the one fits into the other.
fn rows(
    small: &[usize],
    large: &[usize],
    width: usize,
) -> Option<impl Iterator<Item = (std::ops::Range<usize>, usize)>> {
    let fits = small.len() == large.len() && small.iter().zip(large).all(|(a, b)| a <= b);
    let (&length, outer) = small.split_last().unwrap_or((&1, &[]));
    let (bytes, stride) = (length * width, large.last().unwrap_or(&1) * width);
    let row = move |row: usize| {
        let position = coordinates(row, outer).into_iter().zip(large);
        let start = position.fold(0, |start, (at, length)| start * length + at);
        (row * bytes..(row + 1) * bytes, start * stride)
    };
    fits.then(|| (0..outer.iter().product()).map(row))
}

fn width(tensor: &Tensor) -> usize {
    tensor.bytes().len() / tensor.len().max(1)
}

/// The leading corner of `batched`. `None` if it has none of that shape.
pub fn corner(batched: &Tensor, shape: &[usize]) -> Option<Tensor> {
    let rows = rows(shape, batched.shape(), width(batched))?;
    let mut corner = Tensor::junk(batched.dtype(), shape);
    for (row, start) in rows {
        let source = &batched.bytes()[start..][..row.len()];
        corner.bytes_mut()[row].copy_from_slice(source);
    }
    Some(corner)
}

/// Writes `part` into `batched`, from the index `first` of its first axis.
fn place(batched: &mut Tensor, part: &Tensor, first: usize) -> Option<()> {
    let shape = batched.shape().to_vec();
    let skipped = first * shape.iter().skip(1).product::<usize>() * width(part);
    for (row, start) in rows(part.shape(), &shape, width(part))? {
        batched.bytes_mut()[skipped + start..][..row.len()].copy_from_slice(&part.bytes()[row]);
    }
    Some(())
}

/// `None` if `corner` does not fit.
pub fn with_corner(mut batched: Tensor, corner: &Tensor) -> Option<Tensor> {
    (batched.dtype() == corner.dtype()).then_some(())?;
    place(&mut batched, corner, 0).map(|()| batched)
}

pub fn has_batch_axis(input: &ModelInput) -> bool {
    matches!(
        input.shape.as_deref(),
        None | Some([Dimension::Dynamic(_), ..])
    )
}

/// The samples one after another, each padded with zeros to the longest. An input without a batch
/// axis is the first sample's.
pub fn stack(samples: &[Named], model: &dyn Model) -> Result<Named, String> {
    let stacked = |(name, first): &(String, Tensor)| {
        let is_batched = |input: &ModelInput| input.name == *name && has_batch_axis(input);
        let rank = first.shape().len();
        if rank == 0 || !model.inputs().iter().any(is_batched) {
            return Ok((name.clone(), first.clone()));
        }
        let parts = samples.iter().map(|sample| {
            let (_, part) = sample.iter().find(|(other, _)| other == name)?;
            (part.shape().len() == rank).then_some(part)
        });
        let parts = Option::<Vec<_>>::from_iter(parts).ok_or_else(|| {
            format!("the samples of a batch must all have `{name}`, with {rank} axes")
        })?;
        let lengths = |axis: usize| parts.iter().map(move |part| part.shape()[axis]);
        let mut shape = Vec::from_iter((0..rank).map(|axis| lengths(axis).max().unwrap_or(0)));
        shape[0] = lengths(0).sum();
        element_count(&shape).map_err(|cause| format!("the batch of `{name}`: {cause}"))?;
        let (mut batch, mut start) = (Tensor::from_bits(first.dtype(), &shape, |_| 0), 0);
        for part in parts {
            place(&mut batch, part, start).expect("the batch is as long as its longest sample");
            start += part.shape()[0];
        }
        Ok((name.clone(), batch))
    };
    samples[0].iter().map(stacked).collect()
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    #[test]
    fn a_corner_is_read_and_replaced_on_every_axis() {
        let batch = Tensor::from_values(DType::I16, &[2, 2, 3], |index| index as f64);
        let first = corner(&batch, &[1, 2, 2]).unwrap();
        assert_eq!(Vec::from_iter(first.values()), [0.0, 1.0, 3.0, 4.0]);
        let nines = Tensor::from_values(DType::I16, &[1, 2, 2], |_| 9.0);
        let replaced = with_corner(batch.clone(), &nines).unwrap();
        assert!(
            replaced
                .values()
                .take(7)
                .eq([9.0, 9.0, 2.0, 9.0, 9.0, 5.0, 6.0])
        );
        assert!(corner(&batch, &[1, 3, 2]).is_none() && corner(&batch, &[2, 2]).is_none());
    }
}
