//! Attention and rotary embeddings as models hold them, and as our ops take them.

use driftcheck_core::op::broadcast;
use driftcheck_core::tensor::Tensor;

use super::arrange::{Arrangement, Unfit, gathered, permuted, reshaped};
use super::whole::{Operands, Whole, operand, param};

const SWAP_HEADS_AND_TOKENS: [usize; 4] = [0, 2, 1, 3];

/// Each of `q`, `k` and `v` is `[batch, heads, tokens, size]`, or `[batch, tokens, heads × size]`.
#[derive(Clone)]
pub struct Attention {
    pub q: String,
    pub k: String,
    pub v: String,
    /// Of the queries, and of the keys. They are read only for tensors of three axes.
    pub heads: [usize; 2],
    /// The keys and values of earlier tokens.
    pub past: Option<[String; 2]>,
    /// Floats to add to the scores, or booleans for the keys that count.
    pub mask: Option<String>,
    /// For each batch, how many keys count.
    pub key_counts: Option<String>,
    pub is_causal: bool,
    pub scale: Option<f32>,
    pub softcap: Option<f32>,
}

#[derive(Clone)]
pub struct Rope {
    pub x: String,
    pub cos: String,
    pub sin: String,
    /// Each token's row of the tables. Without it, they have a row for each token already.
    pub positions: Option<String>,
    /// It is read only for an `x` of three axes. With 0, the tables span a whole head.
    pub heads: usize,
    pub is_interleaved: bool,
}

/// `tensor` as `[batch, heads, tokens, size]`.
fn in_heads(tensor: &Tensor, heads: usize) -> Result<Tensor, Unfit> {
    match *tensor.shape() {
        [batch, tokens, width] if heads > 0 => Ok(permuted(
            &reshaped(tensor, &[batch, tokens, heads, width / heads])?,
            &SWAP_HEADS_AND_TOKENS,
        )),
        [_, _, _, _] => Ok(tensor.clone()),
        _ => Err(format!(
            "a tensor of {:?} does not divide into heads",
            tensor.shape()
        )),
    }
}

/// For an output that is laid out as `given` is, where `ours` is that in heads.
fn laid_out_as(given: &Tensor, ours: &[usize]) -> Arrangement {
    match given.shape().len() {
        4 => Arrangement::default(),
        _ => Arrangement {
            read_as: Some(SWAP_HEADS_AND_TOKENS.map(|axis| ours[axis]).into()),
            order: Some(SWAP_HEADS_AND_TOKENS.into()),
        },
    }
}

/// The tokens of `past`, and then those of `new`.
fn appended(past: &Tensor, new: &Tensor) -> Result<Tensor, Unfit> {
    let (old, mut shape) = (past.shape(), new.shape().to_vec());
    if old.len() != 4
        || [0, 1, 3].iter().any(|&axis| old[axis] != shape[axis])
        || past.dtype() != new.dtype()
    {
        return Err(format!(
            "its cache of {old:?} does not go with new tokens of {shape:?}"
        ));
    }
    let [old_length, new_length] = [old[2], shape[2]].map(|tokens| tokens * shape[3]);
    shape[2] += old[2];
    Ok(Tensor::from_bits(new.dtype(), &shape, |index| {
        let (head, within) = (
            index / (old_length + new_length),
            index % (old_length + new_length),
        );
        match within.checked_sub(old_length) {
            None => past.bits(head * old_length + within),
            Some(within) => new.bits(head * new_length + within),
        }
    }))
}

impl Attention {
    pub fn whole(&self, operands: &Operands) -> Result<Whole, Unfit> {
        let given = operand(operands, &self.q)?;
        let q = in_heads(given, self.heads[0])?;
        let mut cache = Vec::new();
        for (position, name) in [&self.k, &self.v].into_iter().enumerate() {
            let new = in_heads(operand(operands, name)?, self.heads[1])?;
            let earlier = self
                .past
                .as_ref()
                .map(|past| operand(operands, &past[position]))
                .transpose()?;
            cache.push((
                new.shape()[2],
                earlier.map_or(Ok(new.clone()), |earlier| appended(earlier, &new))?,
            ));
        }
        let ((new_tokens, k), (_, v)) = (cache.remove(0), cache.remove(0));
        let scores = [q.shape()[0], q.shape()[1], q.shape()[2], k.shape()[2]];
        let mut params = Vec::from_iter(self.scale.map(|scale| param("scale", scale)));
        params.extend(self.softcap.map(|cap| param("softcap", cap)));
        if self.is_causal {
            params.extend([
                param("causal", true),
                param("past", (scores[3] - new_tokens) as i64),
            ]);
        }
        let output = laid_out_as(given, &[scores[0], scores[1], scores[2], v.shape()[3]]);
        let mask = self.float_mask(operands, &q, scores)?;
        Ok(Whole::new("attention", params, [Some(q), Some(k), Some(v), mask]).giving(output))
    }

    /// A mask that is shorter than the keys leaves out the rest.
    fn float_mask(
        &self,
        operands: &Operands,
        q: &Tensor,
        scores: [usize; 4],
    ) -> Result<Option<Tensor>, Unfit> {
        let read = |name: &Option<String>| {
            name.as_ref()
                .map(|name| operand(operands, name))
                .transpose()
        };
        let (mask, counts) = (read(&self.mask)?, read(&self.key_counts)?);
        let keys = scores[3];
        let (&given_keys, rows) = mask
            .and_then(|mask| mask.shape().split_last())
            .unwrap_or((&keys, &[]));
        let outer = match counts {
            None if mask.is_none() => return Ok(None),
            Some(counts) if counts.len() != scores[0] => {
                return Err("it does not count the keys of each batch".to_string());
            }
            Some(_) => &scores[..3],
            None => rows,
        };
        if broadcast::shape(&scores[..3], rows).as_deref() != Some(&scores[..3]) {
            return Err(format!("its mask does not broadcast to {scores:?}"));
        }
        let value = |index: usize| {
            let (row, key) = (index / keys, if given_keys == 1 { 0 } else { index % keys });
            let is_counted = counts.is_none_or(|counts| {
                ((index % keys) as f64) < counts.value(row / scores[2] / scores[1])
            });
            let given = mask.filter(|_| key < given_keys).map(|mask| {
                (
                    mask.dtype(),
                    mask.value(broadcast::source(row, outer, rows) * given_keys + key),
                )
            });
            match given {
                _ if !is_counted || key >= given_keys => f64::NEG_INFINITY,
                Some((dtype, added)) if dtype.is_float() => added,
                Some((_, 0.0)) => f64::NEG_INFINITY,
                _ => 0.0,
            }
        };
        Ok(Some(Tensor::from_values(
            q.dtype(),
            &[outer, &[keys]].concat(),
            value,
        )))
    }
}

impl Rope {
    pub fn whole(&self, operands: &Operands) -> Result<Whole, Unfit> {
        let given = operand(operands, &self.x)?;
        let pairs = operand(operands, &self.cos)?
            .shape()
            .last()
            .copied()
            .unwrap_or(1)
            .max(1);
        let width = given.shape().last().copied().unwrap_or(0);
        let x = in_heads(
            given,
            if self.heads == 0 {
                width / (2 * pairs)
            } else {
                self.heads
            },
        )?;
        let (batch, tokens) = (x.shape()[0], x.shape()[2]);
        let table = |name| {
            let table = operand(operands, name)?;
            let Some(positions) = &self.positions else {
                return Ok(table.clone());
            };
            let positions = operand(operands, positions)?;
            // A single position is that of the first token.
            let row = |at: usize| {
                if positions.len() == 1 {
                    positions.value(0) + (at % tokens) as f64
                } else {
                    positions.value(at)
                }
            };
            let is_inside = |at| (0.0..(table.len() / pairs) as f64).contains(&row(at));
            if ![1, batch * tokens].contains(&positions.len())
                || !(0..batch * tokens).all(is_inside)
            {
                return Err("its positions are not rows of its tables".to_string());
            }
            Ok(gathered(table, &[batch, tokens, pairs], |at| {
                row(at[0] * tokens + at[1]) as usize * pairs + at[2]
            }))
        };
        let output = laid_out_as(given, x.shape());
        let inputs = [x, table(&self.cos)?, table(&self.sin)?].map(Some);
        Ok(Whole::new(
            "rope",
            vec![param("interleaved", self.is_interleaved)],
            inputs,
        )
        .giving(output))
    }
}
