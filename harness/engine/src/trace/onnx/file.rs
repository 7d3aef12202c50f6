//! The user's model: what it takes and gives, and the files that it is made of.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use prost::Message;
use prost::bytes::Bytes;

use super::names::UserGraph;
use super::replay::OnnxReplay;
use super::settings::{self, INTEGER_ATTRIBUTE};
use super::walk::{self, Visited};
use super::weights::WeightFiles;
use crate::onnx::{proto, tensors};
use crate::trace::driver::{ModelDriver, travels_as};
use crate::trace::format::Format;
use crate::trace::model::{Dimension, ElementType, Model, ModelInput};
use crate::trace::remedies::{Setting, Suspects};
use crate::trace::replay::Replay;

const MODEL_FILE: &str = "driftcheck.model.onnx";
/// Protocol buffers cannot be larger. A larger model keeps its weights in other files.
const MOST_BYTES: u64 = 2 << 30;

const RANDOM_OPS: [&str; 6] = [
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
];

/// It holds none of the weights, which go from their files to the drivers.
pub struct OnnxModel {
    path: PathBuf,
    bytes: u64,
    inputs: Vec<ModelInput>,
    outputs: Vec<String>,
    graph: Arc<UserGraph>,
    weights: WeightFiles,
    seeded_nodes: usize,
    /// What is run in place of the file, if nodes were given seeds.
    with_seeds: Option<Vec<u8>>,
}

impl OnnxModel {
    pub fn read(path: &Path) -> Result<Self> {
        let place = Place::file(path.display());
        let bytes = path.metadata().map_err(io_error(path))?.len();
        let is_named_onnx = path
            .extension()
            .is_some_and(|own| own.eq_ignore_ascii_case("onnx"));
        let other_kind =
            || place.error("this is no ONNX, TFLite or GGUF model, and trace takes only those");
        if bytes > MOST_BYTES && !is_named_onnx {
            return Err(other_kind());
        } else if bytes > MOST_BYTES {
            return Err(place.error("this is over ONNX's limit of 2 GiB for one file"));
        }
        let content = Bytes::from(std::fs::read(path).map_err(io_error(path))?);
        let not_onnx = |cause: &str| {
            if !is_named_onnx {
                return other_kind();
            }
            place.error(format!(
                "this is truncated or not an ONNX model: {cause}; the file has {bytes} bytes"
            ))
        };
        let mut model =
            proto::Model::decode(content).map_err(|error| not_onnx(&error.to_string()))?;
        let mut weights = WeightFiles::beside(path).map_err(io_error(path))?;
        add_weight_files(&mut model, &mut weights).map_err(|cause| place.error(cause))?;
        let seeded_nodes = give_seeds(&mut model);

        let graph = model.graph.as_ref();
        let graph = graph.ok_or_else(|| not_onnx("it has no graph"))?;
        // The list of opsets follows the graph, so a file that is cut just there still decodes.
        if model.opsets.is_empty() {
            return Err(not_onnx("it names no opset"));
        }
        if graph.outputs.is_empty() {
            return Err(place.error("this model has no outputs to compare"));
        }
        Ok(Self {
            path: path.to_owned(),
            bytes: bytes + weights.files.values().map(|file| file.bytes).sum::<u64>(),
            inputs: inputs(&model, graph).map_err(|cause| place.error(cause))?,
            outputs: graph
                .outputs
                .iter()
                .map(|output| output.name.clone())
                .collect(),
            graph: Arc::new(UserGraph::of(graph)),
            weights,
            seeded_nodes,
            with_seeds: (seeded_nodes > 0).then(|| model.encode_to_vec()),
        })
    }

    /// Reads it again, as it is run.
    fn decoded(&self) -> Result<proto::Model> {
        let bytes = match &self.with_seeds {
            Some(bytes) => bytes.clone(),
            None => std::fs::read(&self.path).map_err(io_error(&self.path))?,
        };
        proto::Model::decode(Bytes::from(bytes)).map_err(|cause| self.place().error(cause))
    }
}

fn add_weight_files(model: &mut proto::Model, weights: &mut WeightFiles) -> Result<(), String> {
    let mut outcome = Ok(());
    walk::model(model, &mut |part| {
        if let Visited::Tensor(tensor) = part
            && tensor.is_external
            && outcome.is_ok()
        {
            let name = &tensor.name;
            let explained = |cause| format!("the tensor `{name}` is kept externally, but {cause}");
            outcome = weights.add(tensor).map_err(explained);
        }
    });
    outcome
}

/// Returns how many nodes draw random numbers and had no seed.
fn give_seeds(model: &mut proto::Model) -> usize {
    const FLOAT_ATTRIBUTE: i32 = 1;
    let mut seeded = 0;
    walk::model(model, &mut |part| {
        let Visited::Node(node) = part else {
            return;
        };
        // Dropout draws only if its third input says that the model is being trained.
        let is_dropout = node.op_type == "Dropout" && node.input(2).is_some();
        if (is_dropout || RANDOM_OPS.contains(&node.op_type.as_str()))
            && matches!(node.domain.as_str(), "" | "ai.onnx")
            && node.attribute("seed").is_none()
        {
            seeded += 1;
            node.attributes.push(proto::Attribute {
                name: "seed".to_string(),
                kind: if is_dropout {
                    INTEGER_ATTRIBUTE
                } else {
                    FLOAT_ATTRIBUTE
                },
                integer: is_dropout.then_some(seeded as i64),
                float: (!is_dropout).then_some(seeded as f32),
                ..Default::default()
            });
        }
    });
    seeded
}

fn inputs(model: &proto::Model, graph: &proto::Graph) -> Result<Vec<ModelInput>, String> {
    let stored: HashSet<&String> = walk::initializer_names(graph).collect();
    let table_rows = table_rows(graph);
    let head_sizes = head_sizes(graph);
    let mut inputs = Vec::new();
    for declared in &graph.inputs {
        let is_optional = stored.contains(&declared.name);
        // Before version 4, every constant had to be listed as an input.
        if is_optional && model.ir_version < 4 {
            continue;
        }
        match element_and_shape(declared) {
            Ok((element, shape)) => inputs.push(ModelInput {
                name: declared.name.clone(),
                element,
                shape,
                is_optional,
                table_rows: table_rows.get(&declared.name).copied(),
                head_size: head_sizes.get(&declared.name).copied(),
            }),
            Err(_) if is_optional => {}
            Err(what) => {
                let name = &declared.name;
                return Err(format!(
                    "the input `{name}` {what}; trace feeds only tensors of NumPy's numbers and booleans"
                ));
            }
        }
    }
    Ok(inputs)
}

fn element_and_shape(
    declared: &proto::ValueInfo,
) -> Result<(ElementType, Option<Vec<Dimension>>), String> {
    let decoded = proto::Type::decode(declared.encoded_type.as_slice()).ok();
    let tensor = decoded
        .and_then(|value_type| value_type.tensor)
        .ok_or("is not a tensor")?;
    let element = match travels_as(tensor.data_type) {
        _ if tensor.data_type == tensors::BOOL => ElementType::Boolean,
        Some(dtype) => ElementType::Number(dtype),
        None => {
            return Err(format!(
                "is {}",
                tensors::type_name(tensor.data_type.into())
            ));
        }
    };
    let dimension = |declared: proto::Dimension| match declared.length.map(usize::try_from) {
        Some(Ok(length)) => Dimension::Fixed(length),
        _ => Dimension::Dynamic(declared.name),
    };
    let shape = tensor
        .shape
        .map(|shape| shape.dimensions.into_iter().map(dimension));
    Ok((element, shape.map(Vec::from_iter)))
}

/// For each cache that a `GroupQueryAttention` reads, from the width of its queries.
fn head_sizes(graph: &proto::Graph) -> HashMap<&String, usize> {
    let width = |encoded: &Vec<u8>| {
        let declared = proto::ValueInfo::decode(encoded.as_slice()).ok()?;
        match element_and_shape(&declared).ok()?.1?.pop()? {
            Dimension::Fixed(width) => Some((declared.name, width)),
            Dimension::Dynamic(_) => None,
        }
    };
    let widths: HashMap<String, usize> = graph.value_infos.iter().filter_map(width).collect();
    let size = |node: &proto::Node| {
        let packed = if node.input(1).is_none() {
            node.integer("kv_num_heads")?.checked_mul(2)?
        } else {
            0
        };
        let heads = usize::try_from(node.integer("num_heads")?.checked_add(packed)?).ok()?;
        widths.get(node.input(0)?)?.checked_div(heads)
    };
    let attentions = graph
        .nodes
        .iter()
        .filter(|node| node.op_type == "GroupQueryAttention");
    let caches =
        attentions.flat_map(|node| [3, 4].map(|position| node.input(position).zip(size(node))));
    caches.flatten().collect()
}

/// For each tensor that picks rows of a stored table, the rows of the smallest such table.
fn table_rows(graph: &proto::Graph) -> HashMap<&String, usize> {
    const KEEP_VALUES: [&str; 7] = [
        "Cast",
        "Flatten",
        "Identity",
        "Reshape",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
    ];
    let stored = graph
        .initializers
        .iter()
        .map(|initializer| (&initializer.name, &initializer.dims));
    let mut tables: HashMap<&String, &Vec<i64>> = stored.collect();
    let mut sources: HashMap<&String, &String> = HashMap::new();
    let mut rows = HashMap::new();
    for node in &graph.nodes {
        let (Some(first), Some(output)) = (node.inputs.first(), node.outputs.first()) else {
            continue;
        };
        let op = node.op_type.as_str();
        if KEEP_VALUES.contains(&op) {
            sources.insert(output, sources.get(first).copied().unwrap_or(first));
        }
        let Some(&dims) = tables.get(first) else {
            continue;
        };
        if op == "DequantizeLinear" {
            tables.insert(output, dims);
        }
        if let ("Gather", Some(indices), 0, Some(&length)) = (
            op,
            node.input(1),
            node.integer("axis").unwrap_or(0),
            dims.first(),
        ) {
            let source = sources.get(indices).copied().unwrap_or(indices);
            let least = rows.entry(source).or_insert(usize::MAX);
            *least = (length.max(1) as usize).min(*least);
        }
    }
    rows
}

impl Model for OnnxModel {
    fn format(&self) -> Format {
        Format::Onnx
    }

    fn place(&self) -> Place {
        Place::file(self.path.display())
    }

    fn files(&self) -> Vec<PathBuf> {
        // By the paths that the model gives, since a link may come to lead elsewhere.
        let locations = self.weights.files.keys();
        let weights = locations.map(|location| self.path.with_file_name(location));
        weights.chain([self.path.clone()]).collect()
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

    fn seeded_nodes(&self) -> usize {
        self.seeded_nodes
    }

    fn settings_to_try(&self, suspects: &Suspects) -> Result<Vec<Setting>> {
        Ok(settings::to_try(
            &self.decoded()?.graph.unwrap_or_default(),
            suspects,
        ))
    }

    fn edited(&self, setting: &Setting) -> Result<Option<Vec<u8>>> {
        if !setting.options().is_empty() {
            return Ok(None);
        }
        let mut model = self.decoded()?;
        settings::apply(setting, model.graph.get_or_insert_default());
        Ok(Some(model.encode_to_vec()))
    }

    fn load(&self, driver: &mut ModelDriver) -> Result<(String, Box<dyn Replay>)> {
        // onnxruntime takes no link for a file of weights.
        let open = |path: &Path| File::open(path).map_err(io_error(path));
        match &self.with_seeds {
            Some(bytes) => driver.write(MODEL_FILE, bytes.as_slice())?,
            None => driver.write(MODEL_FILE, open(&self.path)?)?,
        }
        for (location, file) in &self.weights.files {
            driver.write(location, open(&file.path)?)?;
        }
        Ok((
            MODEL_FILE.to_string(),
            Box::new(OnnxReplay::new(self, self.graph.clone())),
        ))
    }
}
