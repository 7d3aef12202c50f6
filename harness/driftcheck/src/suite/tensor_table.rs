//! A tensor as a case file writes it.

use std::fmt::Display;
use std::path::Path;

use super::npy::Npy;
use crate::document::Node;
use crate::error::{Error, Result};
use crate::generate::Generator;
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::DType;
use crate::ops::{Quantization, Spec, is_word};
use crate::tensor::{Tensor, element_count};

pub enum Content<'a> {
    Data(Node<'a>),
    File(Npy),
    Generated(Generator),
    Unstated,
}

pub struct TensorTable<'a> {
    pub node: Node<'a>,
    pub spec: Spec,
    pub content: Content<'a>,
}

pub fn read_shape(node: Node<'_>) -> Result<Vec<usize>> {
    let dim = |dim: Node<'_>| match dim
        .integer(0..=i128::MAX)
        .map_err(|_| dim.expected("a list of whole numbers, none negative"))?
    {
        length if length <= TENSOR_ELEMENTS as i128 => Ok(length as usize),
        length => Err(dim.error(format!(
            "`shape` has a length of {length}, over the limit of {TENSOR_ELEMENTS} elements"
        ))),
    };
    let shape = node.list(dim)?;
    element_count(&shape).map_err(|cause| node.error(cause))?;
    Ok(shape)
}

/// The lengths of `data`'s nested lists, going by the first item of each.
fn nesting(data: Node<'_>) -> Vec<usize> {
    let levels = std::iter::successors(Some(data), |level| level.items().ok()?.next());
    levels
        .map_while(|level| Some(level.items().ok()?.len()))
        .collect()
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

impl<'a> TensorTable<'a> {
    pub fn input(node: Node<'a>, folder: &Path) -> Result<Self> {
        Self::read(node, folder, &["generate", "seed", "range"])
    }

    pub fn output(node: Node<'a>, folder: &Path) -> Result<Self> {
        Self::read(node, folder, &[])
    }

    fn read(node: Node<'a>, folder: &Path, more_keys: &[&str]) -> Result<Self> {
        node.table(
            &[
                &["dtype", "shape", "data", "file"],
                &Quantization::KEYS,
                more_keys,
            ]
            .concat(),
        )?;
        if !is_word(node.key()) {
            return Err(node.error(format!("the tensor name `{}` must be one word", node.key())));
        }
        if ["data", "file", "generate"]
            .iter()
            .filter_map(|key| node.get(key))
            .count()
            > 1
        {
            return Err(node.error(format!(
                "`{}` may have only one of `data`, `file` and `generate`",
                node.key()
            )));
        }
        if let Some(stray) = node
            .get("seed")
            .or(node.get("range"))
            .filter(|_| node.get("generate").is_none())
        {
            return Err(stray.error(format!("`{}` needs `generate` beside it", stray.key())));
        }

        let shape = node.optional("shape", read_shape)?;
        let (dtype, shape, content) = if let Some(file) = node.get("file") {
            let dtype = node.optional("dtype", Node::dtype)?;
            let npy = Npy::open(&folder.join(file.str()?), dtype, shape.as_deref());
            let npy = npy.map_err(|cause| {
                file.error(format!("{}: {cause}", file.str().unwrap_or_default()))
            })?;
            (
                npy.dtype,
                shape.unwrap_or_else(|| npy.shape.clone()),
                Content::File(npy),
            )
        } else if let Some(data) = node.get("data") {
            (
                node.require("dtype")?.dtype()?,
                Self::data_shape(data, shape)?,
                Content::Data(data),
            )
        } else {
            let dtype = node.require("dtype")?.dtype()?;
            let generator = node.optional("generate", |_| Generator::read(node, dtype))?;
            let shape = shape.ok_or_else(|| {
                node.error(format!(
                    "`{}` needs `data`, `file` or a `shape`",
                    node.key()
                ))
            })?;
            (
                dtype,
                shape,
                generator.map_or(Content::Unstated, Content::Generated),
            )
        };
        let quantization = Quantization::read(node, dtype, &shape)?;
        Ok(Self {
            node,
            spec: Spec {
                quantization,
                ..Spec::new(node.key(), dtype, &shape)
            },
            content,
        })
    }

    fn data_shape(data: Node<'_>, stated: Option<Vec<usize>>) -> Result<Vec<usize>> {
        let nesting = nesting(data);
        let count = element_count(&nesting).map_err(|cause| data.error(cause))?;
        match stated {
            None => Ok(nesting),
            Some(shape)
                if shape == nesting
                    || (nesting.len() <= 1 && shape.iter().product::<usize>() == count) =>
            {
                Ok(shape)
            }
            Some(shape) if nesting.len() <= 1 => Err(data.error(format!(
                "`data` has {count} elements, but shape {shape:?} needs {}",
                shape.iter().product::<usize>()
            ))),
            Some(shape) => Err(data.error(format!(
                "`data` is nested as {nesting:?}, but the shape is {shape:?}"
            ))),
        }
    }

    /// A pinned output of an op that gives `spec`. Flat data with no `shape` takes the op's.
    pub fn conformed_to(mut self, spec: &Spec) -> Result<Self> {
        if self.node.get("shape").is_none() && self.spec.shape == [spec.element_count()] {
            self.spec.shape.clone_from(&spec.shape);
        }
        if (self.spec.dtype, &self.spec.shape) != (spec.dtype, &spec.shape) {
            let Spec { dtype, shape, .. } = &self.spec;
            return Err(self.error(format!(
                "this is {dtype} with shape {shape:?}, but the op gives {} with shape {:?}",
                spec.dtype, spec.shape
            )));
        }
        Ok(self)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        self.node.error(format!("`{}`: {cause}", self.spec.name))
    }

    /// The elements, if the case or a file states them.
    pub fn stated(&self) -> Result<Option<Tensor>> {
        let Spec { dtype, shape, .. } = &self.spec;
        match &self.content {
            Content::Data(data) => {
                let mut elements = Vec::with_capacity(self.spec.element_count());
                push_elements(*data, &nesting(*data), *dtype, &mut elements)?;
                Ok(Some(Tensor::from_bits(*dtype, shape, |index| {
                    elements[index]
                })))
            }
            Content::File(npy) => npy.read(shape).map(Some).map_err(|cause| self.error(cause)),
            Content::Generated(_) | Content::Unstated => Ok(None),
        }
    }
}
