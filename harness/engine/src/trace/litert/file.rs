//! The user's `.tflite` file: what it takes and gives.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use driftcheck::DType;
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;

use super::graph::Described;
use super::replay::LitertReplay;
use crate::tflite::model::{self, Graph, Hindrance};
use crate::trace::driver::ModelDriver;
use crate::trace::format::Format;
use crate::trace::model::{Dimension, ElementType, Model, ModelInput};
use crate::trace::remedies::{Setting, Suspects};
use crate::trace::replay::Replay;

const MODEL_FILE: &str = "model.tflite";
const DELEGATES: [&str; 3] = ["xnnpack", "none", "reference"];

/// It holds none of the weights.
pub struct TfliteModel {
    bytes: u64,
    inputs: Vec<ModelInput>,
    outputs: Vec<String>,
    described: Arc<Described>,
}

impl TfliteModel {
    /// With `in_reals`, each tensor of codes is seen as the floats that it stands for.
    pub fn read(path: &Path, in_reals: bool) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(io_error(path))?;
        Self::of(&bytes, path, in_reals).map_err(
            |(Hindrance::Damage(cause) | Hindrance::Unfit(cause))| {
                Place::file(path.display()).error(cause)
            },
        )
    }

    fn of(bytes: &[u8], path: &Path, in_reals: bool) -> Result<Self, Hindrance> {
        let graph = model::read(bytes)?.swap_remove(0);
        if graph.outputs.is_empty() {
            return Err("this model has no outputs to compare".to_string().into());
        }
        let described = Described::of(&graph, bytes, path, in_reals)?;
        let inputs = graph.inputs.iter().map(|&at| input(&graph, at, &described));
        Ok(Self {
            bytes: bytes.len() as u64,
            inputs: inputs.collect::<Result<_, _>>()?,
            outputs: graph
                .outputs
                .iter()
                .map(|&at| described.names[at].clone())
                .collect(),
            described: Arc::new(described),
        })
    }
}

fn input(graph: &Graph<'_>, at: usize, described: &Described) -> Result<ModelInput, Hindrance> {
    let (tensor, name) = (graph.tensors[at], &described.names[at]);
    let spec = tensor.spec(name).map_err(|hindrance| match hindrance {
        Hindrance::Unfit(why) => {
            Hindrance::Unfit(format!("trace cannot feed the input `{name}`: {why}"))
        }
        damage => damage,
    })?;
    let open = tensor.open_axes()?;
    let dimension = |(axis, &length)| match open.get(axis) {
        Some(true) => Dimension::Dynamic(String::new()),
        _ => Dimension::Fixed(length),
    };
    let looking_up = graph.operators.iter().filter_map(|operator| {
        match (operator.name.as_str(), &operator.inputs[..]) {
            ("GATHER", &[table, picks]) | ("EMBEDDING_LOOKUP", &[picks, table])
                if picks == Some(at) =>
            {
                table
            }
            _ => None,
        }
    });
    let rows = looking_up.filter_map(|table| {
        graph.tensors[table]
            .unquantized("table")
            .ok()?
            .shape
            .first()
            .copied()
    });
    Ok(ModelInput {
        name: name.clone(),
        element: match spec.dtype {
            _ if tensor.is_boolean()? => ElementType::Boolean,
            _ if described.in_reals && spec.quantization.is_some() => {
                ElementType::Number(DType::F32)
            }
            dtype => ElementType::Number(dtype),
        },
        shape: Some(spec.shape.iter().enumerate().map(dimension).collect()),
        is_optional: false,
        table_rows: rows.min().filter(|&rows| rows > 0),
        head_size: None,
    })
}

impl Model for TfliteModel {
    fn format(&self) -> Format {
        Format::Tflite
    }

    fn place(&self) -> Place {
        Place::file(self.described.path.display())
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.described.path.clone()]
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn inputs(&self) -> &[ModelInput] {
        &self.inputs
    }

    fn outputs(&self) -> Vec<String> {
        self.outputs.clone()
    }

    fn settings_to_try(&self, _: &Suspects) -> Result<Vec<Setting>> {
        Ok(DELEGATES
            .map(|delegate| Setting::of(&[("delegate", delegate)]))
            .into())
    }

    fn load(&self, driver: &mut ModelDriver) -> Result<(String, Box<dyn Replay>)> {
        driver.provide(MODEL_FILE, &self.described.path)?;
        Ok((
            MODEL_FILE.to_string(),
            Box::new(LitertReplay(self.described.clone())),
        ))
    }
}
