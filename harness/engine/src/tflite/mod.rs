//! TFLite models, and a case for each of their layers.

mod flatbuffer;
pub(crate) mod layers;
pub(crate) mod model;

use std::collections::HashMap;
use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{NewCase, to_npy};
use driftcheck_core::draft::{Content, Draft, Input};
use driftcheck_core::generate::{Generator, Kind};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use self::layers::{Layer, Source};
use self::model::{Graph, Hindrance};
use crate::import::{Import, plain};
use crate::no_case::NoCase;

/// A constant with more elements goes in a file of its own.
const MOST_INLINE: usize = 64;
/// Calibration spans the outliers, so most activations lie in a small part of their range.
const DEVIATIONS_IN_RANGE: f64 = 16.0;

/// A case, and the layers that are like its own.
struct AlikeLayers {
    case: NewCase,
    alike: Vec<String>,
}

/// A case file for each layer of the model at `path`, in a folder of their own.
pub fn import(path: &Path) -> Result<Import> {
    let bytes = std::fs::read(path).map_err(io_error(path))?;
    let damaged = |cause| Place::file(path.display()).error(cause);
    let model = plain(&path.file_stem().unwrap_or_default().to_string_lossy());
    let file_of = |case: &str| format!("cases/tflite/{model}/{case}.toml");
    let mut import = Import::default();
    let mut found: HashMap<String, AlikeLayers> = HashMap::new();
    let mut number = 0;
    for graph in model::read(&bytes).map_err(damaged)? {
        let unpacked = unpacked_weights(&graph);
        for operator in &graph.operators {
            let name = format!("{number}_{}", plain(&operator.name.to_lowercase()));
            number += 1;
            if layers::only_moves(&graph, operator) {
                import.without_arithmetic += 1;
                continue;
            }
            let drafted = Layer::of(&graph, operator)
                .and_then(Layer::into_one_op)
                .and_then(|layer| {
                    let likeness = likeness(&layer);
                    let draft = (!found.contains_key(&likeness))
                        .then(|| draft_of(layer, &graph, &unpacked));
                    Ok((likeness, draft.transpose()?))
                });
            match drafted {
                Ok((likeness, draft)) => {
                    import.folded += usize::from(draft.is_none());
                    let case = NewCase {
                        name: name.clone(),
                        source: Some(format!("Layer {name} of {model}")),
                        draft: draft.unwrap_or_default(),
                        ..NewCase::default()
                    };
                    let entry = found.entry(likeness).or_insert(AlikeLayers {
                        case,
                        alike: Vec::new(),
                    });
                    import.add_case(&name, &file_of(&entry.case.name));
                    entry.alike.push(name);
                }
                Err(Hindrance::Unfit(why)) => import.leave_out(&name, NoCase::Unsupported(why))?,
                Err(Hindrance::Damage(cause)) => return Err(damaged(cause)),
            }
        }
    }
    for AlikeLayers { mut case, alike } in found.into_values() {
        case.about = (alike.len() > 1).then(|| {
            format!(
                "These layers are like it: {}.",
                alike[1..].iter().join(", ")
            )
        });
        let layer = std::mem::replace(&mut case.name, "layer".to_string());
        for input in &case.draft.inputs {
            if let Some(npy) = input
                .tensor()
                .filter(|tensor| tensor.len() > MOST_INLINE)
                .and_then(as_npy)
            {
                let file = format!("{layer}.{}.npy", input.spec.name);
                import.add_file(&layer, format!("cases/tflite/{model}/{file}"), npy)?;
                case.files.insert(input.spec.name.clone(), file);
            }
        }
        import.add_file(&layer, file_of(&layer), case.to_toml().into_bytes())?;
    }
    Ok(import)
}

/// NumPy has no 4-bit type, so those codes are stored as bytes.
fn as_npy(tensor: &Tensor) -> Option<Vec<u8>> {
    match tensor.dtype() {
        DType::I4 => to_npy(&Tensor::from_bytes(
            DType::I8,
            tensor.shape(),
            tensor.bytes(),
        )?),
        _ => to_npy(tensor),
    }
}

/// Layers are alike if they differ only in their weights, scales and zero points.
fn likeness(layer: &Layer) -> String {
    let is_calibrated = |key: &str| key == "output.scale" || key == "output.zero_point";
    let params = layer
        .params
        .iter()
        .filter(|(key, _)| !is_calibrated(key))
        .collect_vec();
    let tensors = layer
        .inputs
        .iter()
        .map(|(spec, _)| (spec.dtype, &spec.shape, spec.axis().is_some()));
    format!("{} {params:?} {:?}", layer.op, tensors.collect_vec())
}

/// For each tensor that is a constant once it is dequantized, that constant's position.
pub(crate) fn unpacked_weights(graph: &Graph<'_>) -> HashMap<usize, usize> {
    let unpacking = graph
        .operators
        .iter()
        .filter(|operator| operator.name == "DEQUANTIZE" && layers::only_moves(graph, operator));
    unpacking
        .filter_map(|operator| Some((*operator.outputs.first()?, (*operator.inputs.first()?)?)))
        .collect()
}

/// `codes`, which `coded` describes, in the type and shape of `plain`.
pub(crate) fn dequantized(codes: &Tensor, coded: &Spec, plain: &Spec) -> Tensor {
    let real = |index| (codes.value(index) - coded.zero_point(index) as f64) * coded.scale(index);
    Tensor::from_values(plain.dtype, &plain.shape, real)
}

fn draft_of(
    layer: Layer,
    graph: &Graph<'_>,
    unpacked: &HashMap<usize, usize>,
) -> Result<Draft, Hindrance> {
    let mut inputs = Vec::new();
    for (spec, source) in layer.inputs {
        let constant = match source {
            Source::Made(tensor) => Some(tensor),
            Source::Tensor(at) => match unpacked.get(&at) {
                Some(&packed) => {
                    let coded = graph.tensors[packed].spec("packed")?;
                    let codes = graph.tensors[packed]
                        .constant(&coded)?
                        .filter(|codes| codes.len() == spec.element_count());
                    codes.map(|codes| dequantized(&codes, &coded, &spec))
                }
                None => graph.tensors[at].constant(&spec)?,
            },
        };
        let content = constant.map_or_else(
            || Content::Generated(activations(&spec, layer.op, inputs.len())),
            Content::Given,
        );
        inputs.push(Input { spec, content });
    }
    let draft = Draft {
        op: layer.op.to_string(),
        params: layer.params,
        inputs,
        outputs: Vec::new(),
    };
    draft
        .build()
        .map_err(|invalid| Hindrance::Unfit(invalid.cause))?;
    Ok(draft)
}

/// Inputs that are about as large as the layer's real ones.
fn activations(spec: &Spec, op: &str, position: usize) -> Generator {
    let seed = position as u64;
    if ["quantize", "requantize", "dequantize"].contains(&op) {
        return Generator::new(Kind::Uniform, seed);
    }
    let mut generator = Generator::new(Kind::Normal, seed);
    if !spec.dtype.is_float() && spec.element_count() > 0 {
        let (lowest, highest) = spec.dtype.finite_range();
        generator.mean = Some(spec.zero_point(0) as f64);
        generator.deviation = Some((highest - lowest + 1.0) / DEVIATIONS_IN_RANGE);
    }
    generator
}
