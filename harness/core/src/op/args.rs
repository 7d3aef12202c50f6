//! What an op reads its parameters and inputs through. Whatever it reads also goes to the kernels.

use std::fmt::Display;

use super::broadcast;
use super::clamp::Clamp;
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

/// Something in a case that a kernel may know nothing of. The kernel must ask for one of these
/// inputs or parameters, and the first is the one that the case sets.
pub type Extra = Vec<String>;

pub struct Args<'a> {
    declared: &'static [Param],
    given: Fields<'a>,
    inputs: &'a [Spec],
    /// The parameters that were read, with their defaults filled in.
    pub(crate) sent: Params,
    /// The keys in `sent` that the case's digest leaves out.
    pub(crate) outside_digest: Vec<String>,
    /// What follows from the case, and is sent so that a kernel's glue need not work it out.
    pub(crate) implied: Params,
    pub(crate) extras: Vec<Extra>,
    pub(crate) clamp: Option<Clamp>,
    /// The inputs that the op reads in another way than the case gives them, such as in blocks.
    pub(crate) as_read: Vec<Spec>,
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
            implied: Params::new(),
            extras: Vec::new(),
            clamp: None,
            as_read: Vec::new(),
        })
    }

    // Inputs

    fn input(&self, name: &str) -> &'a Spec {
        let found = self.inputs.iter().find(|spec| spec.name == name);
        found.expect("ops ask only for the inputs that they list")
    }

    /// Whether the case gives this optional input.
    pub fn has_input(&self, name: &str) -> bool {
        self.inputs.iter().any(|spec| spec.name == name)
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
        if spec.is_unscaled() && !self.gives_multipliers() {
            let cause = "`zero_point` needs a `scale` beside it";
            return Err(Invalid::at(&["inputs", name, "zero_point"], cause));
        }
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

    /// The shape that two inputs broadcast to.
    pub fn broadcast(&self, a: &Spec, b: &Spec) -> Result<Vec<usize>> {
        let shape = broadcast::shape(&a.shape, &b.shape);
        let must = format!("have a shape that broadcasts with {:?}", a.shape);
        self.ensure(shape.is_some(), &b.name, must)?;
        let shape = shape.unwrap_or_default();
        element_count(&shape).map_err(|cause| self.error(format!("the output's {cause}")))?;
        Ok(shape)
    }

    /// A plain input of just this type and shape. `what` says what it holds.
    pub fn shaped(
        &self,
        name: &str,
        allowed: &[DType],
        shape: &[usize],
        what: &str,
    ) -> Result<Spec> {
        let spec = self.plain(name, allowed)?;
        self.ensure(spec.shape == shape, name, format!("have {what}, {shape:?}"))?;
        Ok(spec)
    }

    /// Codes with a scale, or with only a zero point if the case gives multipliers.
    pub fn quantized(&mut self, name: &str, allowed: &[DType]) -> Result<Spec> {
        let mut spec = self.any(name, allowed)?;
        if !self.gives_multipliers() {
            self.ensure(spec.quantization.is_some(), name, "have a `scale`")?;
            return Ok(spec);
        }
        spec.quantization.get_or_insert(Quantization::unscaled(0));
        let must = "have no `scale`, since the case gives a `multiplier`";
        self.ensure(spec.is_unscaled(), name, must)?;
        self.as_read.push(spec.clone());
        Ok(spec)
    }

    pub fn per_tensor(&mut self, name: &str, allowed: &[DType]) -> Result<Spec> {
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

    /// Whether the case gives `multiplier` and `shift` in place of scales.
    pub fn gives_multipliers(&self) -> bool {
        let stands_for_scales = |param: &Param| param.name == "multiplier" && param.is_added_later;
        self.declared.iter().any(stands_for_scales)
            && (self.given("multiplier").is_some() || self.given("shift").is_some())
    }

    /// A parameter that a case may lack. The op must `send` what it makes of it.
    pub fn given(&self, key: &str) -> Option<Field<'a>> {
        self.given.get(key)
    }

    /// Sends values that follow from the case.
    pub fn imply(&mut self, key: &str, values: impl IntoIterator<Item = impl Into<Value>>) {
        self.implied.push((key.to_string(), Value::list(values)));
    }

    /// Notes that the case has `key`, which a kernel may know nothing of. Asking for one of the
    /// `others` shows as well that it does.
    pub fn extra(&mut self, key: &str, others: &[&str]) {
        self.extras.retain(|known| known[0] != key);
        let names = [&[key], others].concat();
        self.extras
            .push(names.into_iter().map(String::from).collect());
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
    pub fn optional<T: Clone + PartialEq + Into<Value>>(
        &mut self,
        key: &str,
        default: T,
        read: impl FnOnce(Field<'a>) -> Result<T>,
    ) -> Result<T> {
        let value = self.given.get(key).map_or(Ok(default.clone()), read)?;
        if self.declaration(key).is_added_later {
            if value == default {
                self.outside_digest.push(key.to_string());
            } else {
                self.extra(key, &[]);
            }
        }
        self.send(key, value.clone());
        Ok(value)
    }

    /// A finite f32 that is above 0, or else its `default`.
    pub fn positive(&mut self, key: &str, default: f64) -> Result<f64> {
        self.optional(key, default, |field| match field.float(DType::F32)? {
            value if value == default || (value > 0.0 && value.is_finite()) => Ok(value),
            _ => Err(field.expected("positive and finite as an f32")),
        })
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

    pub fn gives_output(&self) -> bool {
        self.given
            .table("output")
            .map_or(true, |table| table.is_some())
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
        if !self.gives_multipliers() {
            table.require("scale")?;
        } else if let Some(scale) = table.get("scale") {
            let cause = "`output` must have no `scale`, since the case gives a `multiplier`";
            return Err(scale.error(cause));
        }
        let quantization = Quantization::read(table, dtype, shape)?;
        let quantization = quantization.unwrap_or(Quantization::unscaled(0));
        self.send("output.dtype", dtype.name());
        self.sent.extend(quantization.params_of("output"));
        Ok(Spec {
            quantization: Some(quantization),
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

    /// An output whose type and quantization the op settles.
    pub fn implied_output(&mut self, y: &Spec) -> Result<()> {
        element_count(&y.shape).map_err(|cause| self.error(format!("the output's {cause}")))?;
        self.imply("output.dtype", [y.dtype.name()]);
        let quantization = y.quantization.iter();
        self.implied
            .extend(quantization.flat_map(|known| known.params_of("output")));
        Ok(())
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
        if (y.element_count() as u64).saturating_mul(depth as u64) > PRODUCTS {
            return Err(Invalid::at(
                &[],
                format!("this case sums more than the limit of {PRODUCTS} products"),
            ));
        }
        Ok(())
    }
}
