//! A tensor as a case file writes it.

use std::fmt::Display;
use std::path::Path;

use driftcheck_core::draft::Content;
use driftcheck_core::fields::Fields;
use driftcheck_core::generate::Generator;
use driftcheck_core::max_size::TENSOR_ELEMENTS;
use driftcheck_core::number::DType;
use driftcheck_core::params::Params;
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};
use driftcheck_core::wording::is_word;

use super::npy::Npy;
use super::read_generator::{self, read_generator, read_plant};
use super::read_params::{Floats, locate, read_value};
use super::weights::{RowChoice, Weights};
use crate::document::Node;
use crate::error::{Error, Result};

const KEYS: [&str; 7] = [
    "dtype",
    "shape",
    "data",
    "file",
    "tensor",
    "first_row",
    "rows",
];

/// Where the elements are, before any is read.
enum Whereabouts<'a> {
    Data(Node<'a>),
    File(Npy),
    Weights(Weights),
    Generated(Generator),
    Unstated,
}

pub struct TensorTable<'a> {
    node: Node<'a>,
    pub spec: Spec,
    elements: Whereabouts<'a>,
}

pub fn read_shape(node: Node<'_>) -> Result<Vec<usize>> {
    let shape = node.list(read_length)?;
    element_count(&shape).map_err(|cause| node.error(cause))?;
    Ok(shape)
}

fn read_length(node: Node<'_>) -> Result<usize> {
    let Ok(length) = node.integer(0..=i128::MAX) else {
        return Err(node.expected("a list of whole numbers, none negative"));
    };
    if length > TENSOR_ELEMENTS as i128 {
        return Err(node.error(format!(
            "`shape` has a length of {length}, over the limit of {TENSOR_ELEMENTS} elements"
        )));
    }
    Ok(length as usize)
}

/// The lengths of `data`'s nested lists, going by the first item of each.
fn nesting(mut data: Node<'_>) -> Vec<usize> {
    let mut lengths = Vec::new();
    while data.raw().is_array()
        && let Ok(mut items) = data.items()
    {
        lengths.push(items.len());
        match items.next() {
            Some(first) => data = first,
            None => break,
        }
    }
    lengths
}

/// The shape of `data`, which may be nested as the `stated` shape is, or flat.
fn data_shape(data: Node<'_>, stated: Option<Vec<usize>>) -> Result<Vec<usize>> {
    let nesting = nesting(data);
    let count = element_count(&nesting).map_err(|cause| data.error(cause))?;
    let Some(shape) = stated else {
        return Ok(nesting);
    };
    let needed: usize = shape.iter().product();
    if nesting.len() > 1 && shape != nesting {
        return Err(data.error(format!(
            "`data` is nested as {nesting:?}, but the shape is {shape:?}"
        )));
    }
    if count != needed {
        return Err(data.error(format!(
            "`data` has {count} elements, but shape {shape:?} needs {needed}"
        )));
    }
    Ok(shape)
}

fn push_elements(
    data: Node<'_>,
    nesting: &[usize],
    dtype: DType,
    elements: &mut Vec<u64>,
) -> Result<()> {
    let Some((&length, inner)) = nesting.split_first() else {
        elements.push(data.element(dtype)?);
        return Ok(());
    };
    match data.items() {
        Ok(mut items) if items.len() == length => {
            items.try_for_each(|item| push_elements(item, inner, dtype, elements))
        }
        _ => Err(data.expected(format!("a list of {length} here, as in its first row"))),
    }
}

fn read_quantization(
    node: Node<'_>,
    dtype: DType,
    shape: &[usize],
) -> Result<Option<Quantization>> {
    let mut values = Params::new();
    for key in Quantization::KEYS {
        if let Some(value) = node.get(key) {
            values.push((key.to_string(), read_value(value, Floats::AsWritten)?));
        }
    }
    Quantization::read(Fields::new(&[], &values), dtype, shape)
        .map_err(|invalid| locate(node, invalid))
}

/// Whether the tensor at `node` is, or is meant to be, in a GGUF or safetensors file.
fn is_from_a_model(node: Node<'_>) -> bool {
    let file = node.get("file").and_then(|file| file.str().ok());
    let is_a_model = |name: &str| name.ends_with(".gguf") || name.ends_with(".safetensors");
    let model_keys = ["tensor", "first_row", "rows"];
    file.is_some_and(is_a_model) || model_keys.iter().any(|key| node.get(key).is_some())
}

impl<'a> TensorTable<'a> {
    /// `folder` is where a `file` is looked for.
    pub fn input(node: Node<'a>, folder: &Path) -> Result<Self> {
        node.table(&[&KEYS[..], &Quantization::KEYS, &read_generator::KEYS].concat())?;
        Self::read(node, folder)
    }

    pub fn output(node: Node<'a>, folder: &Path) -> Result<Self> {
        node.table(&[&KEYS[..], &Quantization::KEYS].concat())?;
        Self::read(node, folder)
    }

    /// How many elements the tensor at `node` has, without reading its scales. A table that is
    /// wrong counts as empty, since reading it will report that.
    pub fn element_count(node: Node<'a>, folder: &Path) -> u64 {
        let layout = Self::read_layout(node, folder);
        layout.map_or(0, |table| table.spec.element_count() as u64)
    }

    fn read(node: Node<'a>, folder: &Path) -> Result<Self> {
        let name = node.key();
        if !is_word(name) {
            return Err(node.error(format!("the tensor name `{name}` must be one word")));
        }
        let sources = ["data", "file", "generate"].map(|key| node.get(key));
        if sources.iter().flatten().count() > 1 {
            return Err(node.error(format!(
                "`{name}` may have only one of `data`, `file` and `generate`"
            )));
        }
        let mut table = Self::read_layout(node, folder)?;
        let spec = &mut table.spec;
        spec.quantization = read_quantization(node, spec.dtype, &spec.shape)?;
        Ok(table)
    }

    /// Reads everything but the quantization.
    fn read_layout(node: Node<'a>, folder: &Path) -> Result<Self> {
        let stated_shape = node.optional("shape", read_shape)?;
        if is_from_a_model(node) {
            return Self::read_weights(node, folder, stated_shape);
        }
        let (dtype, shape, elements) = if let Some(file) = node.get("file") {
            let name = file.str()?;
            let stated_dtype = node.optional("dtype", Node::dtype)?;
            let npy = Npy::open(&folder.join(name), stated_dtype, stated_shape.as_deref())
                .map_err(|cause| file.error(format!("{name}: {cause}")))?;
            let shape = stated_shape.unwrap_or_else(|| npy.shape.clone());
            (npy.dtype, shape, Whereabouts::File(npy))
        } else {
            let dtype = node.require("dtype")?.dtype()?;
            match (node.get("data"), stated_shape) {
                (Some(data), shape) => (dtype, data_shape(data, shape)?, Whereabouts::Data(data)),
                (None, Some(shape)) => (dtype, shape, Whereabouts::Unstated),
                (None, None) => {
                    let cause = format!("`{}` needs `data`, `file` or a `shape`", node.key());
                    return Err(node.error(cause));
                }
            }
        };
        Ok(Self {
            node,
            spec: Spec::new(node.key(), dtype, &shape),
            elements: read_generator(node, dtype)?.map_or(elements, Whereabouts::Generated),
        })
    }

    fn read_weights(
        node: Node<'a>,
        folder: &Path,
        stated_shape: Option<Vec<usize>>,
    ) -> Result<Self> {
        let (file, tensor) = (node.require("file")?, node.require("tensor")?);
        let name = file.str()?;
        let in_file = |cause| file.error(format!("{name}: {cause}"));
        let rows = RowChoice {
            first: node.optional("first_row", |row| row.integer(0..=u64::MAX))?,
            count: node.optional("rows", |rows| rows.integer(1..=u64::MAX))?,
        };
        let weights = Weights::open(&folder.join(name), tensor.str()?, &rows).map_err(in_file)?;
        let dtype = node
            .optional("dtype", Node::dtype)?
            .unwrap_or(weights.stored.dtype);
        let shape = stated_shape.unwrap_or_else(|| weights.stored.shape.clone());
        weights.check(dtype, &shape).map_err(in_file)?;
        read_generator(node, dtype)?;
        Ok(Self {
            node,
            spec: Spec {
                blocks: weights.stored.blocks,
                ..Spec::new(node.key(), dtype, &shape)
            },
            elements: Whereabouts::Weights(weights),
        })
    }

    /// A pinned output of an op that gives `spec`. Flat data with no `shape` takes the op's.
    pub fn conformed_to(mut self, spec: &Spec) -> Result<Self> {
        if self.node.get("shape").is_none() && self.spec.shape == [spec.element_count()] {
            self.spec.shape.clone_from(&spec.shape);
        }
        if self.spec.dtype != spec.dtype || self.spec.shape != spec.shape {
            return Err(self.error(format!(
                "this is {} with shape {:?}, but the op gives {} with shape {:?}",
                self.spec.dtype, self.spec.shape, spec.dtype, spec.shape
            )));
        }
        Ok(self)
    }

    fn error(&self, cause: impl Display) -> Error {
        self.node.error(format!("`{}`: {cause}", self.spec.name))
    }

    /// The elements, if the case or a file states them.
    pub fn stated(&self) -> Result<Option<Tensor>> {
        let Spec { dtype, shape, .. } = &self.spec;
        let read = match &self.elements {
            Whereabouts::Data(data) => {
                let mut elements = Vec::with_capacity(self.spec.element_count());
                push_elements(*data, &nesting(*data), *dtype, &mut elements)?;
                Ok(Tensor::from_bits(*dtype, shape, |index| elements[index]))
            }
            Whereabouts::File(npy) => npy.read(shape),
            Whereabouts::Weights(weights) => weights.read(*dtype, shape),
            Whereabouts::Generated(_) | Whereabouts::Unstated => return Ok(None),
        };
        read.map(Some).map_err(|cause| self.error(cause))
    }

    /// An input's elements, or the generator of them.
    pub fn content(&self) -> Result<Content> {
        if let Whereabouts::Generated(generator) = self.elements {
            let read = |plants: Node<'_>| plants.list(|plant| read_plant(plant, &self.spec));
            return Ok(match self.node.optional("plant", read)? {
                Some(plants) => Content::Planted(generator, plants),
                None => Content::Generated(generator),
            });
        }
        let tensor = self
            .stated()?
            .ok_or_else(|| self.error("needs `data`, `file` or `generate`"))?;
        Ok(Content::Given(tensor))
    }
}
