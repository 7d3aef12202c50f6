//! What an op reads its parameters and inputs through. Whatever it reads also goes to the kernels.

use std::fmt::Display;

use super::param::{Param, ParamKind};
use crate::fields::{Field, Fields, Invalid, Result};
use crate::max_size::PRODUCTS;
use crate::number::DType;
use crate::params::{Params, Value};
use crate::quantization::Quantization;
use crate::spec::Spec;
use crate::tensor::element_count;
use crate::wording::unknown;

pub const BYTES: [DType; 2] = [DType::I8, DType::U8];
pub const UP_TO_16_BITS: [DType; 4] = [DType::I8, DType::U8, DType::I16, DType::U16];

pub struct Args<'a> {
    declared: &'static [Param],
    given: Fields<'a>,
    inputs: &'a [Spec],
    /// The parameters that were read, with their defaults filled in.
    pub(crate) sent: Params,
    /// The keys in `sent` that the case's digest leaves out.
    pub(crate) outside_digest: Vec<String>,
    /// The inputs that the op reads as blocks, as it reads them.
    pub(crate) in_blocks: Vec<Spec>,
}

/// Says why, if the tensor or parameter called `key` cannot be `dtype`.
fn check_dtype(key: &str, dtype: DType, allowed: &[DType]) -> Result<(), String> {
    if allowed.contains(&dtype) {
        return Ok(());
    }
    let names: Vec<&str> = allowed.iter().map(|dtype| dtype.name()).collect();
    Err(format!(
        "`{key}` cannot be {dtype} for this op; it takes {}",
        names.join(", ")
    ))
}

impl<'a> Args<'a> {
    pub(crate) fn new(
        declared: &'static [Param],
        given: &'a Params,
        inputs: &'a [Spec],
    ) -> Result<Self> {
        let given = Fields::new(&["params"], given);
        let names: Vec<&str> = declared.iter().map(|param| param.name).collect();
        given.allow_only(&names, &[Param::OUTPUT.name])?;
        Ok(Self {
            declared,
            given,
            inputs,
            sent: Params::new(),
            outside_digest: Vec::new(),
            in_blocks: Vec::new(),
        })
    }

    // Inputs

    fn input(&self, name: &str) -> &'a Spec {
        let found = self.inputs.iter().find(|spec| spec.name == name);
        found.expect("ops ask only for the inputs that they list")
    }

    pub fn dtype_of(&self, input: &str) -> DType {
        self.input(input).dtype
    }

    /// An error at the input `name`, unless `holds`.
    pub fn ensure(&self, holds: bool, name: &str, must: impl Display) -> Result<()> {
        if holds {
            return Ok(());
        }
        Err(Invalid::at(
            &["inputs", name],
            format!("`{name}` must {must}"),
        ))
    }

    /// An input that may or may not have a scale.
    pub fn any(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.input(name);
        check_dtype(name, spec.dtype, allowed)
            .map_err(|cause| Invalid::at(&["inputs", name], cause))?;
        Ok(spec.clone())
    }

    /// An input with no scale.
    pub fn plain(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.any(name, allowed)?;
        self.ensure(
            spec.quantization.is_none(),
            name,
            "have no `scale` for this op",
        )?;
        Ok(spec)
    }

    /// A plain input with the type and shape of `first`.
    pub fn like(&self, name: &str, first: &Spec) -> Result<Spec> {
        let spec = self.plain(name, &[first.dtype])?;
        self.same_shape(&spec, first)?;
        Ok(spec)
    }

    pub fn same_shape(&self, spec: &Spec, first: &Spec) -> Result<()> {
        let must = format!("have the shape of `{}`, {:?}", first.name, first.shape);
        self.ensure(spec.shape == first.shape, &spec.name, must)
    }

    pub fn quantized(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.any(name, allowed)?;
        self.ensure(spec.quantization.is_some(), name, "have a `scale`")?;
        Ok(spec)
    }

    pub fn per_tensor(&self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let spec = self.quantized(name, allowed)?;
        self.ensure(
            spec.axis().is_none(),
            name,
            "have one scale and no `axis` for this op",
        )?;
        Ok(spec)
    }

    // Parameters

    fn declaration(&self, key: &str) -> &'static Param {
        let found = self.declared.iter().find(|param| param.name == key);
        found.expect("ops read only the parameters that they declare")
    }

    /// An error in the parameters as a whole.
    pub fn error(&self, cause: impl Display) -> Invalid {
        self.given.error(cause)
    }

    /// A parameter that has no default. The op must `send` what it makes of it.
    pub fn require(&self, key: &str) -> Result<Field<'a>> {
        self.given.require(key)
    }

    pub fn send(&mut self, key: &str, value: impl Into<Value>) {
        self.sent.push((key.to_string(), value.into()));
    }

    /// Reads and sends a parameter that has no default.
    pub fn required<T: Copy + Into<Value>>(
        &mut self,
        key: &str,
        read: impl FnOnce(Field<'a>) -> Result<T>,
    ) -> Result<T> {
        let value = read(self.require(key)?)?;
        self.send(key, value);
        Ok(value)
    }

    /// Reads and sends a parameter that has a `default`.
    pub fn optional<T: Copy + PartialEq + Into<Value>>(
        &mut self,
        key: &str,
        default: T,
        read: impl FnOnce(Field<'a>) -> Result<T>,
    ) -> Result<T> {
        let value = self.given.get(key).map_or(Ok(default), read)?;
        if value == default && self.declaration(key).is_added_later {
            self.outside_digest.push(key.to_string());
        }
        self.send(key, value);
        Ok(value)
    }

    pub fn flag(&mut self, key: &str) -> Result<bool> {
        self.optional(key, false, Field::flag)
    }

    /// The item of `meanings` that stands where the chosen word does in the parameter's
    /// declaration.
    pub fn choice<T: Copy>(&mut self, key: &str, meanings: &[T]) -> Result<T> {
        let ParamKind::Choice(words) = self.declaration(key).kind else {
            unreachable!("`{key}` is declared as a choice");
        };
        let mut position = 0;
        self.optional(key, words[0], |field| {
            let word = field.text()?;
            let found = words.iter().position(|known| *known == word);
            position =
                found.ok_or_else(|| field.error(unknown(key, word, words.iter().copied())))?;
            Ok(word)
        })?;
        Ok(meanings[position])
    }

    /// The type that `to` names.
    pub fn target(&mut self, allowed: &[DType]) -> Result<DType> {
        let field = self.require("to")?;
        let dtype = field.dtype()?;
        check_dtype("to", dtype, allowed).map_err(|cause| field.error(cause))?;
        self.send("to", dtype.name());
        Ok(dtype)
    }

    // The output

    fn output_dtype(table: Fields<'_>, allowed: &[DType]) -> Result<DType> {
        let dtype = table.require("dtype")?.dtype()?;
        check_dtype("output", dtype, allowed).map_err(|cause| table.error(cause))?;
        Ok(dtype)
    }

    fn output_table(&self) -> Result<Fields<'a>> {
        let table = self.given.table("output")?;
        table.ok_or_else(|| self.error("`params.output` is missing"))
    }

    /// The quantized output `y`, with scales that may vary along an axis.
    pub fn output_along_axis(&mut self, allowed: &[DType], shape: &[usize]) -> Result<Spec> {
        element_count(shape).map_err(|cause| self.error(format!("the output's {cause}")))?;
        let table = self.output_table()?;
        table.allow_only(&[&["dtype"][..], &Quantization::KEYS].concat(), &[])?;
        let dtype = Self::output_dtype(table, allowed)?;
        table.require("scale")?;
        let quantization = Quantization::read(table, dtype, shape)?;
        self.send("output.dtype", dtype.name());
        if let Some(quantization) = &quantization {
            self.sent.extend(quantization.params_of("output"));
        }
        Ok(Spec {
            quantization,
            ..Spec::new("y", dtype, shape)
        })
    }

    /// The quantized output `y`, with one scale.
    pub fn output(&mut self, allowed: &[DType], shape: &[usize]) -> Result<Spec> {
        if let Some(axis) = self.output_table()?.get("axis") {
            return Err(axis.error("`output` must have one scale and no `axis` for this op"));
        }
        self.output_along_axis(allowed, shape)
    }

    /// An output with no scale. It has the first of the `allowed` types, unless the case names
    /// another.
    pub fn plain_output(&mut self, allowed: &[DType], shape: &[usize]) -> Result<Spec> {
        element_count(shape).map_err(|cause| self.error(format!("the output's {cause}")))?;
        let mut dtype = allowed[0];
        if let Some(table) = self.given.table("output")? {
            table.allow_only(&["dtype"], &[])?;
            dtype = Self::output_dtype(table, allowed)?;
        }
        if dtype == allowed[0] && self.declaration("output").is_added_later {
            self.outside_digest.push("output.dtype".to_string());
        }
        self.send("output.dtype", dtype.name());
        Ok(Spec::new("y", dtype, shape))
    }

    /// The output of a sum of products of `dtype`, which may be f32 if that has 16 bits.
    pub fn output_of_products(&mut self, dtype: DType, shape: &[usize]) -> Result<Spec> {
        if dtype.bits() == 16 {
            self.plain_output(&[dtype, DType::F32], shape)
        } else {
            self.plain_output(&[dtype], shape)
        }
    }

    /// Refuses a case whose output `y` would take too long, at `depth` products for each element.
    pub fn limit_products(&self, y: &Spec, depth: usize) -> Result<()> {
        if y.element_count() as u64 * depth as u64 > PRODUCTS {
            return Err(Invalid::at(
                &[],
                format!("this case sums more than the limit of {PRODUCTS} products"),
            ));
        }
        Ok(())
    }
}
