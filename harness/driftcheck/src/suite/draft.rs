//! Writing a case: how sweeps, shrinking and imports make new ones.

use std::fmt::Write;
use std::path::Path;

use toml_writer::{ToTomlKey, ToTomlValue};

use super::{Case, read_cases};
use crate::document::Source;
use crate::error::{Error, Result};
use crate::number::text;
use crate::ops::Spec;
use crate::params::Params;
use crate::tensor::Tensor;

#[derive(Clone, Default)]
pub struct Draft {
    pub name: String,
    pub op: String,
    pub about: Option<String>,
    pub source: Option<String>,
    pub kernels: Option<Vec<String>>,
    pub params: Params,
    /// An input with no tensor is generated.
    pub inputs: Vec<(Spec, Option<Tensor>)>,
    /// Pinned outputs.
    pub outputs: Vec<(Spec, Tensor)>,
}

fn element(tensor: &Tensor, index: usize) -> String {
    let (bits, dtype) = (tensor.bits(index), tensor.dtype());
    // A kernel may fail on one NaN and not on another.
    if text::parse(&tensor.show(index), dtype) == Ok(bits) {
        tensor.show(index)
    } else {
        format!("\"bits:{}\"", text::show_bits(bits, dtype))
    }
}

fn tensor_table(spec: &Spec, tensor: Option<&Tensor>) -> String {
    const ROW: usize = 8;
    let mut keys = vec![
        format!("dtype = \"{}\"", spec.dtype),
        format!("shape = {:?}", spec.shape),
    ];
    let quantization = spec
        .quantization
        .iter()
        .flat_map(|quantization| quantization.params());
    keys.extend(quantization.map(|(key, value)| format!("{key} = {}", value.to_toml())));
    keys.push(
        match tensor.map(|tensor| {
            (0..tensor.len())
                .map(|index| element(tensor, index))
                .collect::<Vec<_>>()
        }) {
            None => "generate = \"uniform\"".to_string(),
            Some(elements) if elements.len() <= ROW => format!("data = [{}]", elements.join(", ")),
            Some(elements) => {
                let rows: Vec<String> = elements.chunks(ROW).map(|row| row.join(", ")).collect();
                format!("data = [\n    {},\n]", rows.join(",\n    "))
            }
        },
    );
    format!("{{ {} }}", keys.join(", "))
}

impl Draft {
    /// The same op, parameters and inputs, with nothing pinned.
    pub fn of(case: &Case) -> Self {
        Self {
            name: case.name.clone(),
            op: case.op.clone(),
            kernels: case.kernels.clone(),
            params: case.params.clone(),
            inputs: case
                .input_specs
                .iter()
                .cloned()
                .zip(case.inputs.iter().cloned().map(Some))
                .collect(),
            ..Self::default()
        }
    }

    pub fn to_toml(&self) -> String {
        let texts = [
            ("name", Some(&self.name)),
            ("op", Some(&self.op)),
            ("about", self.about.as_ref()),
            ("source", self.source.as_ref()),
        ];
        let texts = texts
            .into_iter()
            .filter_map(|(key, text)| Some((key.to_string(), text?.to_toml_value())));
        let kernels = self
            .kernels
            .iter()
            .map(|kernels| ("kernels".to_string(), kernels.to_toml_value()));
        let params = self
            .params
            .iter()
            .map(|(key, value)| (format!("params.{key}"), value.to_toml()));
        let tensor = |group: &str, spec: &Spec, tensor| {
            (
                format!("{group}.{}", spec.name.to_toml_key()),
                tensor_table(spec, tensor),
            )
        };
        let inputs = self
            .inputs
            .iter()
            .map(|(spec, values)| tensor("inputs", spec, values.as_ref()));
        let outputs = self
            .outputs
            .iter()
            .map(|(spec, values)| tensor("outputs", spec, Some(values)));
        texts
            .chain(kernels)
            .chain(params)
            .chain(inputs)
            .chain(outputs)
            .fold("[[case]]\n".to_string(), |mut toml, (key, value)| {
                let _ = writeln!(toml, "{key} = {value}");
                toml
            })
    }

    /// The case that this would be in the file `stem`, checked like any other.
    pub fn to_case(&self, stem: &str) -> Result<Case> {
        Self::parse(self.to_toml(), stem)
    }

    pub fn parse(toml: String, stem: &str) -> Result<Case> {
        let cases = read_cases(
            &Source::new(format!("cases/{stem}.toml"), toml),
            stem,
            Path::new("."),
            &|_| true,
        )?;
        cases
            .into_iter()
            .next()
            .ok_or_else(|| Error::new("there is no case in this text"))
    }
}
