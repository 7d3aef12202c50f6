//! Golden files: one for each case file, with the answers in short rows of exact text.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use toml_writer::{ToTomlKey, ToTomlValue};

use super::Case;
use super::tensor_table::read_shape;
use crate::document::{Node, Source};
use crate::error::Result;
use crate::number::{DType, text};
use crate::tensor::{Answer, Tensor};

const FORMAT: u32 = 1;
/// A larger tensor is stored as a summary, if the reference can compute it again.
pub const WHOLE_UP_TO: usize = 1024;

/// By case name.
pub type Goldens = BTreeMap<String, Stored>;

#[derive(Clone, Debug)]
pub struct Stored {
    pub case_digest: String,
    pub refusal: Option<String>,
    pub outputs: BTreeMap<String, Values>,
}

#[derive(Clone, Debug)]
pub enum Values {
    Whole(Tensor),
    Summary(Summary),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    dtype: DType,
    shape: Vec<usize>,
    digest: String,
    /// For a reviewer.
    pub figures: String,
}

impl Summary {
    pub fn of(tensor: &Tensor) -> Self {
        let finite = tensor.values().filter(|value| value.is_finite());
        let (min, max, sum, count) = finite.fold(
            (f64::INFINITY, f64::NEG_INFINITY, 0.0, 0),
            |(min, max, sum, count), value| {
                // Which zero `min` and `max` prefer depends on the machine.
                (
                    min.min(value + 0.0),
                    max.max(value + 0.0),
                    sum + value,
                    count + 1,
                )
            },
        );
        let show = |value| {
            if count == 0 {
                "none".to_string()
            } else {
                text::show(tensor.dtype().encode(value), tensor.dtype())
            }
        };
        let (mean, others) = (text::show_f64(sum / count as f64), tensor.len() - count);
        let figures = format!(
            "min {}, max {}, mean {mean}, not finite {others}",
            show(min),
            show(max)
        );
        Self {
            dtype: tensor.dtype(),
            shape: tensor.shape().to_vec(),
            digest: tensor.digest(),
            figures,
        }
    }
}

impl Values {
    fn holds(&self, tensor: &Tensor) -> bool {
        match self {
            Self::Whole(stored) => stored.equals(tensor),
            Self::Summary(summary) => *summary == Summary::of(tensor),
        }
    }

    fn read(table: Node<'_>) -> Result<Self> {
        table.table(&["dtype", "shape", "rows", "digest", "summary"])?;
        let (dtype, shape) = (
            table.require("dtype")?.dtype()?,
            read_shape(table.require("shape")?)?,
        );
        let Some(rows) = table.get("rows") else {
            let (digest, figures) = (
                table.require("digest")?.string()?,
                table.require("summary")?.string()?,
            );
            return Ok(Self::Summary(Summary {
                dtype,
                shape,
                digest,
                figures,
            }));
        };
        let mut elements = Vec::new();
        for row in rows.items()? {
            let values = row
                .str()?
                .split_once(':')
                .filter(|(start, _)| start.trim().parse() == Ok(elements.len()));
            let (_, values) = values.ok_or_else(|| {
                row.error(format!("this row should start with `{}:`", elements.len()))
            })?;
            for value in values.split_ascii_whitespace() {
                elements.push(text::parse(value, dtype).map_err(|cause| row.error(cause))?);
            }
        }
        if elements.len() != shape.iter().product::<usize>() {
            return Err(rows.error(format!(
                "the rows hold {} elements, which is not shape {shape:?}",
                elements.len()
            )));
        }
        Ok(Self::Whole(Tensor::from_bits(dtype, &shape, |index| {
            elements[index]
        })))
    }

    fn write(&self, toml: &mut String) -> std::fmt::Result {
        match self {
            Self::Summary(Summary {
                dtype,
                shape,
                digest,
                figures,
            }) => {
                let (digest, figures) = (digest.to_toml_value(), figures.to_toml_value());
                writeln!(
                    toml,
                    "dtype = \"{dtype}\"\nshape = {shape:?}\ndigest = {digest}\nsummary = {figures}"
                )
            }
            Self::Whole(tensor) => {
                let dtype = tensor.dtype();
                let per_row = if dtype.is_float() {
                    4 / dtype.size().div_ceil(4)
                } else {
                    8 / dtype.size().div_ceil(2)
                };
                writeln!(
                    toml,
                    "dtype = \"{dtype}\"\nshape = {:?}\nrows = [",
                    tensor.shape()
                )?;
                for start in (0..tensor.len()).step_by(per_row) {
                    let row: Vec<String> = (start..tensor.len().min(start + per_row))
                        .map(|index| tensor.show(index))
                        .collect();
                    writeln!(toml, "  \"{start}: {}\",", row.join(" "))?;
                }
                writeln!(toml, "]")
            }
        }
    }
}

impl Stored {
    pub fn new(case: &Case, answer: &Answer) -> Self {
        let can_recompute = case.reference.is_some() && case.golden_from.is_none();
        let values = |tensor: &Tensor| {
            if can_recompute && tensor.len() > WHOLE_UP_TO {
                Values::Summary(Summary::of(tensor))
            } else {
                Values::Whole(tensor.clone())
            }
        };
        Self {
            case_digest: case.digest().to_string(),
            refusal: answer.refusal().map(String::from),
            outputs: case
                .outputs
                .iter()
                .zip(answer.tensors())
                .map(|(spec, tensor)| (spec.name.clone(), values(tensor)))
                .collect(),
        }
    }

    /// Whether this is the golden that `answer` would be stored as.
    pub fn holds(&self, case: &Case, answer: &Answer) -> bool {
        let holds = |(spec, tensor): (&crate::ops::Spec, _)| {
            self.outputs
                .get(&spec.name)
                .is_some_and(|values| values.holds(tensor))
        };
        self.refusal.as_deref() == answer.refusal()
            && self.outputs.len() == answer.tensors().len()
            && case.outputs.iter().zip(answer.tensors()).all(holds)
    }

    /// The answer, if all of it is here and fits the case.
    pub fn answer(&self, case: &Case) -> Option<Answer> {
        if let Some(kind) = &self.refusal {
            return Some(Answer::Refused(kind.clone()));
        }
        let whole = |spec: &crate::ops::Spec| match self.outputs.get(&spec.name)? {
            Values::Whole(tensor)
                if tensor.dtype() == spec.dtype && tensor.shape() == spec.shape =>
            {
                Some(tensor.clone())
            }
            _ => None,
        };
        case.outputs
            .iter()
            .map(whole)
            .collect::<Option<_>>()
            .map(Answer::Outputs)
    }

    fn read(table: Node<'_>) -> Result<(String, Self)> {
        table.table(&["name", "case_digest", "refused", "outputs"])?;
        let outputs = table
            .optional("outputs", Node::entries)?
            .unwrap_or_default();
        let stored = Self {
            case_digest: table.require("case_digest")?.string()?,
            refusal: table.optional("refused", Node::string)?,
            outputs: outputs
                .into_iter()
                .map(|output| Ok((output.key().to_string(), Values::read(output)?)))
                .collect::<Result<_>>()?,
        };
        Ok((table.require("name")?.string()?, stored))
    }
}

/// The goldens in `file` under `root`; none if there is no such file.
pub fn read(root: &Path, file: &Path) -> Result<Goldens> {
    if !root.join(file).exists() {
        return Ok(Goldens::new());
    }
    parse(&Source::read(&root.join(file), file.display())?)
}

pub fn parse(source: &Source) -> Result<Goldens> {
    let parsed = source.parse(|top| {
        if let Some(format) = top
            .get("format")
            .filter(|format| format.integer(FORMAT + 1..=u32::MAX).is_ok())
        {
            return Ok(Err(format.error(format!(
                "this golden has a newer format version than {FORMAT}; upgrade driftcheck"
            ))));
        }
        if top.get("end").is_none() {
            return Err(source.error_at_end("the file is truncated: it has no `[end]`"));
        }
        top.table(&["format", "case", "end"])?
            .require("format")?
            .integer(FORMAT..=FORMAT)?;
        let mut goldens = Goldens::new();
        top.sections("case", |table| {
            let (name, stored) = Stored::read(table)?;
            goldens
                .insert(name, stored)
                .map_or(Ok(()), |_| Err(table.error("this case has two goldens")))
        })?;
        Ok(Ok(goldens))
    });
    let mend = |cause: &str| {
        format!("{cause} (restore this golden, or delete it and run `driftcheck bless`)")
    };
    parsed.map_err(|error| error.map_cause(mend))?
}

pub fn to_toml(goldens: &Goldens) -> String {
    let mut toml = format!(
        "# Written by `driftcheck bless`. A row starts with the index of its first element.\nformat = {FORMAT}\n"
    );
    let written = goldens.iter().try_for_each(|(name, stored)| {
        writeln!(
            toml,
            "\n[[case]]\nname = {}\ncase_digest = {}",
            name.to_toml_value(),
            stored.case_digest.to_toml_value()
        )?;
        stored
            .refusal
            .iter()
            .try_for_each(|kind| writeln!(toml, "refused = {}", kind.to_toml_value()))?;
        stored.outputs.iter().try_for_each(|(output, values)| {
            writeln!(toml, "[case.outputs.{}]", output.to_toml_key())?;
            values.write(&mut toml)
        })
    });
    written.expect("writing to a string cannot fail");
    toml + "\n[end]\n"
}

impl Case {
    /// The golden; or why it cannot be trusted, and what mends that.
    pub fn golden(&self) -> Result<&Answer, &str> {
        self.golden
            .get_or_init(|| self.check_golden())
            .as_ref()
            .map_err(String::as_str)
    }

    /// `problem`, with the command that mends it.
    pub fn needs_blessing(&self, problem: &str) -> String {
        let root = self
            .included_from
            .iter()
            .flat_map(|suite| ["--root", suite]);
        let command =
            crate::shell::command(["driftcheck", "bless", &self.id].into_iter().chain(root));
        format!("{problem}; run `{command}`, or `DRIFTCHECK_BLESS=1 cargo test`")
    }

    fn check_golden(&self) -> Result<Answer, String> {
        let own = self
            .golden_from
            .is_none()
            .then(|| self.own_answer())
            .flatten();
        own.iter()
            .try_for_each(|own| self.check_pins(own, "the reference"))?;
        let stored = self
            .stored
            .as_ref()
            .ok_or_else(|| self.needs_blessing("the golden is missing"))?;
        if stored.case_digest != self.digest() {
            return Err(self
                .needs_blessing("the golden is stale: the case has changed since it was blessed"));
        }
        let golden = match own {
            Some(own) => stored.holds(self, &own).then_some(own),
            None => stored.answer(self),
        };
        let golden = golden
            .ok_or_else(|| self.needs_blessing("the golden is not what the reference gives"))?;
        self.check_pins(&golden, "the golden").map(|()| golden)
    }
}
