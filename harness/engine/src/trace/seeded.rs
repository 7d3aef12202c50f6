//! Inputs that are generated from a seed, with values that the model can be expected to take.

use std::collections::HashMap;

use driftcheck_core::generate::random::Random;
use driftcheck_core::generate::{Aim, Generator, Kind};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};

use super::model::{Dimension, ElementType, ModelInput};

/// The length of a dynamic axis that nothing else decides. A first axis is taken for a batch of
/// one.
const USUAL_LENGTH: usize = 16;
/// Wider integers are most often lengths, counts or labels, so they are kept from 1 to this.
const GREATEST_COUNT: f64 = 8.0;

pub struct Seeded<'a> {
    seed: u64,
    inputs: &'a [ModelInput],
    shapes: HashMap<&'a str, &'a [usize]>,
    /// Of the dynamic axes that have names.
    lengths: HashMap<&'a str, usize>,
}

fn usual_length(axis: usize, rank: usize) -> usize {
    if axis == 0 && rank > 1 {
        1
    } else {
        USUAL_LENGTH
    }
}

impl<'a> Seeded<'a> {
    pub fn new(
        seed: u64,
        inputs: &'a [ModelInput],
        given: &HashMap<String, Tensor>,
        shapes: &'a [(String, Vec<usize>)],
    ) -> Self {
        let shapes = shapes
            .iter()
            .map(|(name, shape)| (name.as_str(), &shape[..]));
        let shapes: HashMap<_, _> = shapes.collect();
        let (mut known, mut usual) = (HashMap::new(), HashMap::new());
        for input in inputs {
            let name = input.name.as_str();
            let shape = given.get(name).map(Tensor::shape);
            let shape = shape.or(shapes.get(name).copied());
            let dimensions = input.shape.as_deref().unwrap_or_default();
            for (axis, dimension) in dimensions.iter().enumerate() {
                if let Dimension::Dynamic(name) = dimension
                    && !name.is_empty()
                {
                    known.extend(shape.map(|shape| (name.as_str(), shape[axis])));
                    let length = usual_length(axis, dimensions.len());
                    let least = usual.entry(name.as_str()).or_insert(length);
                    *least = length.min(*least);
                }
            }
        }
        usual.extend(known);
        Self {
            seed,
            inputs,
            shapes,
            lengths: usual,
        }
    }

    fn shape(&self, input: &ModelInput) -> Result<Vec<usize>, String> {
        let name = &input.name;
        if let Some(shape) = self.shapes.get(name.as_str()) {
            return Ok(shape.to_vec());
        }
        let dimensions = input.shape.as_ref().ok_or_else(|| {
            format!("the model leaves the shape of `{name}` open; give it as --shape {name}=1,8")
        })?;
        let length = |(axis, dimension): (usize, &Dimension)| match dimension {
            Dimension::Fixed(length) => *length,
            Dimension::Dynamic(name) => match self.lengths.get(name.as_str()) {
                Some(&length) => length,
                None => usual_length(axis, dimensions.len()),
            },
        };
        Ok(dimensions.iter().enumerate().map(length).collect())
    }

    pub fn generate(&self, input: &ModelInput) -> Result<Tensor, String> {
        let (name, dtype, shape) = (&input.name, input.element.held_as(), self.shape(input)?);
        element_count(&shape).map_err(|cause| format!("`{name}`: {cause}"))?;
        let position = self
            .inputs
            .iter()
            .take_while(|input| input.name != *name)
            .count();
        let (lowest, highest) = match (input.element, input.table_rows) {
            _ if name.to_lowercase().contains("mask") => (1.0, 1.0),
            (ElementType::Boolean, _) => (0.0, 1.0),
            (_, Some(rows)) => (0.0, dtype.finite_range().1.min((rows - 1) as f64)),
            _ if dtype.is_float() => return self.normal(&Spec::new(name, dtype, &shape), position),
            _ if dtype.bits() <= 16 => dtype.finite_range(),
            _ => (1.0, GREATEST_COUNT),
        };
        let mut random = Random::new(self.seed, position);
        Ok(Tensor::from_values(dtype, &shape, |_| {
            random.whole(lowest, highest)
        }))
    }

    fn normal(&self, spec: &Spec, position: usize) -> Result<Tensor, String> {
        let generator = Generator {
            mean: Some(0.0),
            deviation: Some(1.0),
            ..Generator::new(Kind::Normal, self.seed)
        };
        let aim = Aim {
            reference: None,
            outputs: &[],
        };
        Ok(generator.make(spec, position, aim)?.tensor)
    }
}
