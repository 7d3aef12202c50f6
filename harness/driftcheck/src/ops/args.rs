//! What an op reads its parameters and inputs through. Whatever it reads here also goes to the kernels.

use super::{Quantization, Spec};
use crate::document::Node;
use crate::error::{Error, Result};
use crate::max_size::PRODUCTS;
use crate::number::DType;
use crate::params::{Params, Value};
use crate::tensor::element_count;

pub struct Args<'a> {
    case: Node<'a>,
    inputs: &'a [(Spec, Node<'a>)],
    read: Params,
}

fn check_dtype(node: Node<'_>, dtype: DType, allowed: &[DType]) -> Result<DType> {
    if allowed.contains(&dtype) {
        return Ok(dtype);
    }
    let names: Vec<&str> = allowed.iter().map(|dtype| dtype.name()).collect();
    Err(node.error(format!(
        "`{}` cannot be {dtype} for this op; it takes {}",
        node.key(),
        names.join(", ")
    )))
}

impl<'a> Args<'a> {
    pub fn new(case: Node<'a>, inputs: &'a [(Spec, Node<'a>)]) -> Self {
        Self {
            case,
            inputs,
            read: Params::new(),
        }
    }

    pub fn into_params(self) -> Params {
        self.read
    }

    fn find(&self, name: &str) -> &'a (Spec, Node<'a>) {
        self.inputs
            .iter()
            .find(|(spec, _)| spec.name == name)
            .expect("ops ask only for the inputs that they list")
    }

    pub(super) fn dtype_of(&self, input: &str) -> DType {
        self.find(input).0.dtype
    }

    /// An error at the input `name`, unless `holds`.
    pub(super) fn ensure(
        &self,
        holds: bool,
        name: &str,
        must: impl std::fmt::Display,
    ) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.find(name).1.error(format!("`{name}` must {must}")))
        }
    }

    /// An input that may or may not have a scale.
    pub(super) fn any(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let (spec, node) = self.find(name);
        check_dtype(*node, spec.dtype, allowed)?;
        Ok(spec.clone())
    }

    pub(super) fn plain(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.any(name, allowed)?;
        self.ensure(
            spec.quantization.is_none(),
            name,
            "have no `scale` for this op",
        )?;
        Ok(spec)
    }

    /// A plain input with the type and shape of `first`.
    pub(super) fn like(&self, name: &str, first: &Spec) -> Result<Spec> {
        let spec = self.plain(name, &[first.dtype])?;
        self.same_shape(&spec, first)?;
        Ok(spec)
    }

    pub(super) fn same_shape(&self, spec: &Spec, first: &Spec) -> Result<()> {
        let must = format_args!("have the shape of `{}`, {:?}", first.name, first.shape);
        self.ensure(spec.shape == first.shape, &spec.name, must)
    }

    pub(super) fn quantized(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.any(name, allowed)?;
        self.ensure(spec.quantization.is_some(), name, "have a `scale`")?;
        Ok(spec)
    }

    pub(super) fn per_tensor(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.quantized(name, allowed)?;
        self.ensure(
            spec.axis().is_none(),
            name,
            "have one scale and no `axis` for this op",
        )?;
        Ok(spec)
    }

    pub(super) fn get(&self, key: &str) -> Option<Node<'a>> {
        self.case.get("params")?.get(key)
    }

    pub(super) fn require(&self, key: &str) -> Result<Node<'a>> {
        self.get(key)
            .ok_or_else(|| self.error(format!("`params.{key}` is missing")))
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.case.get("params").unwrap_or(self.case).error(cause)
    }

    pub(super) fn send(&mut self, key: &str, value: impl Into<Value>) {
        self.read.push((key.to_string(), value.into()));
    }

    /// With no `default`, the parameter is required.
    pub(super) fn param<T: Copy + Into<Value>>(
        &mut self,
        key: &str,
        default: Option<T>,
        read: impl FnOnce(Node<'a>) -> Result<T>,
    ) -> Result<T> {
        let value = match default.filter(|_| self.get(key).is_none()) {
            Some(default) => default,
            None => read(self.require(key)?)?,
        };
        self.send(key, value);
        Ok(value)
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<bool> {
        self.param(key, Some(false), Node::bool)
    }

    /// The first choice is the default.
    pub(super) fn choice<T: Copy>(&mut self, key: &str, choices: &[(&'a str, T)]) -> Result<T> {
        let value = self
            .get(key)
            .map_or(Ok(choices[0].1), |node| node.choice(key, choices))?;
        self.param(key, Some(choices[0].0), Node::str)?;
        Ok(value)
    }

    /// The type that `to` names.
    pub(super) fn target(&mut self, allowed: &[DType]) -> Result<DType> {
        let node = self.require("to")?;
        let dtype = check_dtype(node, node.dtype()?, allowed)?;
        self.send("to", dtype.name());
        Ok(dtype)
    }

    /// The quantized output `y`, with scales that may vary along an axis.
    pub(super) fn output_along_axis(&mut self, allowed: &[DType], shape: &[usize]) -> Result<Spec> {
        element_count(shape).map_err(|cause| self.error(format!("the output's {cause}")))?;
        let table = self
            .require("output")?
            .table(&[&["dtype"][..], &Quantization::KEYS].concat())?;
        let dtype = check_dtype(table, table.require("dtype")?.dtype()?, allowed)?;
        table.require("scale")?;
        let quantization = Quantization::read(table, dtype, shape)?;
        self.send("output.dtype", dtype.name());
        for (key, value) in quantization.iter().flat_map(Quantization::params) {
            self.send(&format!("output.{key}"), value);
        }
        Ok(Spec {
            quantization,
            ..Spec::new("y", dtype, shape)
        })
    }

    /// The quantized output `y`, with one scale.
    pub(super) fn output(&mut self, allowed: &[DType], shape: &[usize]) -> Result<Spec> {
        if let Some(axis) = self.require("output")?.get("axis") {
            return Err(axis.error("`output` must have one scale and no `axis` for this op"));
        }
        self.output_along_axis(allowed, shape)
    }

    /// An output that can only be `dtype`, whether or not the case says so.
    pub(super) fn plain_output(&mut self, dtype: DType, shape: &[usize]) -> Result<Spec> {
        if let Some(table) = self.get("output") {
            check_dtype(
                table,
                table.table(&["dtype"])?.require("dtype")?.dtype()?,
                &[dtype],
            )?;
        }
        self.send("output.dtype", dtype.name());
        Ok(Spec::new("y", dtype, shape))
    }

    pub(super) fn limit_products(&self, y: &Spec, depth: usize) -> Result<()> {
        if y.element_count() as u64 * depth as u64 > PRODUCTS {
            return Err(self.case.error(format!(
                "this case sums more than the limit of {PRODUCTS} products"
            )));
        }
        Ok(())
    }
}
