//! Writing a case that a command has found or imported.

use std::collections::BTreeMap;

use driftcheck_core::draft::{Content, Draft, Input};
use driftcheck_core::generate::Generator;
use driftcheck_core::number::text;
use driftcheck_core::params::Value;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use toml_writer::{ToTomlKey, ToTomlValue};

use super::case::{Case, GoldenFrom, Within};

const ELEMENTS_IN_A_ROW: usize = 8;

#[derive(Clone, Default)]
pub struct NewCase {
    pub name: String,
    pub about: Option<String>,
    pub source: Option<String>,
    pub kernels: Option<Vec<String>>,
    pub golden_from: Option<GoldenFrom>,
    pub draft: Draft,
    /// For the inputs that are not to be spelled out, the files that hold them, by the inputs' names.
    pub files: BTreeMap<String, String>,
    /// Outputs whose values are known from elsewhere.
    pub pinned: Vec<(Spec, Tensor)>,
    pub pinned_within: Option<Within>,
}

/// `text` as a TOML string.
pub fn toml_string(text: &str) -> String {
    text.to_toml_value()
}

fn toml_value(value: &Value) -> String {
    match value {
        Value::Text(text) => toml_string(text),
        Value::List(items) => format!(
            "[{}]",
            items.iter().map(toml_value).collect::<Vec<_>>().join(", ")
        ),
        number_or_flag => number_or_flag.words().concat(),
    }
}

fn element(tensor: &Tensor, index: usize) -> String {
    let (bits, dtype) = (tensor.bits(index), tensor.dtype());
    let shown = tensor.show(index);
    // `nan` stands for just one NaN, and a kernel may fail on another.
    if text::parse(&shown, dtype) == Ok(bits) {
        shown
    } else {
        format!("\"bits:{}\"", text::show_bits(bits, dtype))
    }
}

fn data_key(tensor: &Tensor) -> String {
    let elements: Vec<String> = (0..tensor.len())
        .map(|index| element(tensor, index))
        .collect();
    if elements.len() <= ELEMENTS_IN_A_ROW {
        return format!("data = [{}]", elements.join(", "));
    }
    let rows: Vec<String> = elements
        .chunks(ELEMENTS_IN_A_ROW)
        .map(|row| row.join(", "))
        .collect();
    format!("data = [\n    {},\n]", rows.join(",\n    "))
}

fn generator_keys(generator: &Generator, spec: &Spec) -> Vec<String> {
    let mut keys = vec![
        format!("generate = \"{}\"", generator.kind.name()),
        format!("seed = {}", generator.seed),
    ];
    if let Some((low, high)) = generator.range {
        let [low, high] = [low, high].map(|end| text::show(spec.dtype.encode(end), spec.dtype));
        keys.push(format!("range = [{low}, {high}]"));
    }
    for (key, value) in [("mean", generator.mean), ("deviation", generator.deviation)] {
        if let Some(value) = value {
            keys.push(format!("{key} = {}", text::show_f64(value)));
        }
    }
    keys
}

/// The line for a tensor in `group`, with `content_keys` after those of its `spec`.
fn tensor_line(group: &str, spec: &Spec, content_keys: Vec<String>) -> String {
    let mut keys = vec![
        format!("dtype = \"{}\"", spec.dtype),
        format!("shape = {:?}", spec.shape),
    ];
    for (key, value) in spec.quantization.iter().flat_map(|known| known.params()) {
        keys.push(format!("{key} = {}", toml_value(&value)));
    }
    keys.extend(content_keys);
    format!(
        "{group}.{} = {{ {} }}",
        spec.name.to_toml_key(),
        keys.join(", ")
    )
}

impl NewCase {
    /// A case like `origin`, for the same kernels and with its golden from the same source.
    pub fn like(origin: &Case, name: String, about: String, draft: Draft) -> Self {
        Self {
            name,
            about: Some(about),
            kernels: origin.kernels.clone(),
            golden_from: origin.golden_from.clone(),
            draft,
            ..Self::default()
        }
    }

    pub fn to_toml(&self) -> String {
        let mut lines = vec![
            "[[case]]".to_string(),
            format!("name = {}", toml_string(&self.name)),
            format!("op = {}", toml_string(&self.draft.op)),
        ];
        for (key, text) in [("about", &self.about), ("source", &self.source)] {
            if let Some(text) = text {
                lines.push(format!("{key} = {}", toml_string(text)));
            }
        }
        if let Some(kernels) = &self.kernels {
            lines.push(format!("kernels = {}", kernels.to_toml_value()));
        }
        if let Some(GoldenFrom { kernel, profile }) = &self.golden_from {
            let (kernel, profile) = (toml_string(kernel), toml_string(profile));
            lines.push(format!(
                "golden_from = {{ kernel = {kernel}, profile = {profile} }}"
            ));
        }
        for (key, value) in &self.draft.params {
            let parts: Vec<String> = key.split('.').map(|part| part.to_toml_key()).collect();
            lines.push(format!(
                "params.{} = {}",
                parts.join("."),
                toml_value(value)
            ));
        }
        for Input { spec, content } in &self.draft.inputs {
            let keys = match (self.files.get(&spec.name), content) {
                (Some(file), _) => vec![format!("file = {}", toml_string(file))],
                (None, Content::Given(tensor)) => vec![data_key(tensor)],
                (None, Content::Generated(generator)) => generator_keys(generator, spec),
                (None, Content::Planted(..)) => unreachable!("only a case file plants values"),
            };
            lines.push(tensor_line("inputs", spec, keys));
        }
        for spec in &self.draft.outputs {
            lines.push(tensor_line("outputs", spec, Vec::new()));
        }
        for (spec, tensor) in &self.pinned {
            lines.push(tensor_line("outputs", spec, vec![data_key(tensor)]));
        }
        if let Some(Within { abs, rel }) = self.pinned_within {
            let [abs, rel] = [abs, rel].map(text::show_f64);
            lines.push(format!("outputs_within = {{ abs = {abs}, rel = {rel} }}"));
        }
        lines.join("\n") + "\n"
    }
}
