//! Scaled dot-product attention, with masks and grouped heads, rounded once.

mod query;

use self::query::{Key, Query};
use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::compare::SumScales;
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::{Format, INFERENCE_FLOATS};
use crate::op::law::{BrokenLaw, COARSEST_ROUNDING, Law, Results};
use crate::op::leeway::Leeways;
use crate::op::{
    Args, Built, Formula, Op, Param, ParamKind, Reference, broadcast, fact, floats, in_runs,
};
use crate::spec::Spec;
use crate::steps::float::{self, Float};
use crate::steps::row_statistics;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "attention",
    summary: "Scaled dot-product attention, with masks and grouped heads, rounded once.",
    inputs: &["q", "k", "v"],
    optional_inputs: &["mask"],
    params: &[
        Param::OUTPUT,
        Param::new("scale", ParamKind::Number).added_later(),
        Param::new("causal", ParamKind::Flag).added_later(),
        Param::new("past", ParamKind::Integer).added_later(),
        Param::new("softcap", ParamKind::Number).added_later(),
    ],
    elementwise: false,
    build,
};

const MASK: usize = 3;

fn build(args: &mut Args<'_>) -> Built {
    let q = args.plain("q", &INFERENCE_FLOATS)?;
    // A cache is often narrower than its queries.
    let k = args.plain("k", &INFERENCE_FLOATS)?;
    let v = args.plain("v", &[k.dtype])?;
    for spec in [&q, &k, &v] {
        let has_heads = spec.shape.len() == 4 && !spec.shape[1..].contains(&0);
        args.ensure(
            has_heads,
            &spec.name,
            "have the shape [batch, heads, tokens, size], and not be empty",
        )?;
    }
    let [batch, heads, queries, size] = [0, 1, 2, 3].map(|axis| q.shape[axis]);
    let (key_heads, keys) = (k.shape[1], k.shape[2]);
    args.ensure(
        k.shape[0] == batch && k.shape[3] == size && heads.is_multiple_of(key_heads),
        "k",
        format!("have the shape [{batch}, heads, tokens, {size}], with heads that divide the {heads} of `q`"),
    )?;
    let must = format!("have the shape [{batch}, {key_heads}, {keys}, size], as `k` has");
    args.ensure(v.shape[..3] == k.shape[..3], "v", must)?;
    let scores = [batch, heads, queries, keys];
    let mut mask_shape = Vec::new();
    if args.has_input("mask") {
        let mask = args.plain("mask", &INFERENCE_FLOATS)?;
        let fits = broadcast::shape(&scores, &mask.shape).is_some_and(|shape| shape == scores);
        args.ensure(
            fits,
            "mask",
            format!("have a shape that broadcasts to {scores:?}"),
        )?;
        mask_shape = mask.shape;
    }
    let y = args.output_of_products(q.dtype, &[batch, heads, queries, v.shape[3]])?;
    args.limit_products(&y, keys)?;
    args.limit_products(&q, keys)?;

    let scale = args.positive("scale", Format::F32.round((size as f64).sqrt().recip()))?;
    let is_causal = args.flag("causal")?;
    let most = TENSOR_ELEMENTS as i64;
    let past = args.optional("past", keys as i64 - queries as i64, |field| {
        field.integer(-most..=most)
    })?;
    Ok(Box::new(Attention {
        softcap: Some(args.positive("softcap", 0.0)?).filter(|&cap| cap > 0.0),
        past: is_causal.then_some(past),
        scale,
        scores,
        mask_shape,
        key_heads,
        size,
        y,
    }))
}

struct Attention {
    /// The batch, heads, queries and keys.
    scores: [usize; 4],
    mask_shape: Vec<usize>,
    key_heads: usize,
    /// Of a query or a key.
    size: usize,
    scale: f64,
    /// If it is causal: the last key that the first query sees.
    past: Option<i64>,
    softcap: Option<f64>,
    y: Spec,
}

impl Attention {
    fn value_size(&self) -> usize {
        self.y.shape[3]
    }

    /// The rows of `k` and `v` that the query in `row` may see.
    fn visible(&self, row: usize) -> std::ops::Range<usize> {
        let [_, heads, queries, keys] = self.scores;
        let first = row / queries / (heads / self.key_heads) * keys;
        let count = self
            .past
            .map_or(keys as i64, |past| (row % queries) as i64 + past + 1);
        first..first + count.clamp(0, keys as i64) as usize
    }

    fn mask_index(&self, row: usize, key: usize) -> usize {
        let keys = self.scores[3];
        broadcast::source(row * keys + key % keys, &self.scores, &self.mask_shape)
    }

    fn query(&self, inputs: &[Tensor], row: usize, float: &Float) -> Query {
        let line = |input: usize, row: usize| {
            (row * self.size..)
                .take(self.size)
                .map(move |at| float.read(inputs[input].value(at)))
        };
        let q: Vec<f64> = line(0, row).collect();
        let key = |key: usize| {
            let mask = inputs
                .get(MASK)
                .map_or(0.0, |mask| mask.value(self.mask_index(row, key)));
            (mask != f64::NEG_INFINITY).then(|| Key {
                row: key,
                products: line(1, key).zip(&q).map(|(k, q)| k * q).collect(),
                mask,
            })
        };
        Query::new(
            self.visible(row).filter_map(key).collect(),
            self.scale,
            self.softcap,
        )
    }

    /// Gives `element` for any index, from what `prepare` makes of its query, and from the values
    /// that the query weighs for it.
    fn each<'a, Prepared: 'a, T: 'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
        prepare: impl Fn(&Query) -> Prepared + 'a,
        element: impl Fn(&Query, &Prepared, &[f64]) -> T + 'a,
    ) -> impl Fn(usize) -> T + 'a {
        let float = Float::new(self.y.dtype, with);
        let prepared = move |row| {
            let query = self.query(inputs, row, &float);
            (prepare(&query), query)
        };
        in_runs(
            self.value_size(),
            prepared,
            move |(prepared, query), position| {
                let value =
                    |row: usize| float.read(inputs[2].value(row * self.value_size() + position));
                element(query, prepared, &Vec::from_iter(query.rows().map(value)))
            },
        )
    }
}

impl Reference for Attention {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let (float, chosen) = (Float::new(self.y.dtype, with), with.clone());
        let total = move |query: &Query| row_statistics::narrow_total(query.powers(), &chosen);
        let mean = move |query: &Query, total: &Option<f64>, values: &[f64]| {
            float.round(match total {
                Some(total) if *total > 0.0 => {
                    query.estimate(values) * query.powers().sum::<f64>() / total
                }
                _ => query.rounded(values, float.format()),
            })
        };
        floats(self.y.dtype, self.each(inputs, with, total, mean)).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        [
            float::behaviours(self.y.dtype),
            row_statistics::narrow_totals(),
        ]
        .concat()
    }

    fn facts(&self) -> Facts {
        vec![
            fact("rows", self.scores[2]),
            fact("columns", self.value_size()),
        ]
    }

    fn depth(&self) -> Option<usize> {
        Some(self.scores[3])
    }

    fn shares_sums(&self) -> bool {
        true
    }

    fn is_a_mask(&self, input: usize, value: f64) -> bool {
        input == MASK && value < -query::NEGLIGIBLE
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        let (row, position) = (index / self.value_size(), index % self.value_size());
        let keys = self.visible(row);
        match input {
            0 => Some((row * self.size..).take(self.size).collect()),
            1 => Some((keys.start * self.size..keys.end * self.size).collect()),
            2 => Some(keys.map(|key| key * self.value_size() + position).collect()),
            _ => Some(keys.map(|key| self.mask_index(row, key)).collect()),
        }
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let output = self.y.dtype.float_format();
        let of_weights = move |query: &Query| query.leeways_of_weights(working);
        let leeway = move |query: &Query, of_weights: &Vec<f64>, values: &[f64]| {
            query.leeway(of_weights, values, working, output)
        };
        Some(Box::new(self.each(
            inputs,
            &Behaviours::NONE,
            of_weights,
            leeway,
        )))
    }

    fn sum_scales<'a>(&'a self, inputs: &'a [Tensor]) -> Option<SumScales<'a>> {
        let format = self.y.dtype.float_format();
        let scale = move |query: &Query, (): &(), values: &[f64]| query.sum_scale(values, format);
        Some(Box::new(self.each(
            inputs,
            &Behaviours::NONE,
            |_| (),
            scale,
        )))
    }

    /// Each output is a weighted mean, however coarse the weights are.
    fn broken_law(&self, inputs: &[Tensor], results: &Results<'_>) -> Option<BrokenLaw> {
        let largest = |_: &Query, (): &(), values: &[f64]| {
            values
                .iter()
                .fold(0.0, |most: f64, value| most.max(value.abs()))
        };
        let largest = self.each(inputs, &Behaviours::NONE, |_| (), largest);
        let leeway = self.leeways(inputs, results.working)?;
        results.judged().find_map(|(index, y)| {
            let most = largest(index);
            let excess = y.abs() - most * (1.0 + COARSEST_ROUNDING);
            let law = if y > 0.0 {
                Law::AtMost(most)
            } else {
                Law::AtLeast(-most)
            };
            (y.is_finite() && excess > 0.0 && excess > leeway(index))
                .then(|| law.broken_at(index, y))
        })
    }
}
