//! Golden files: one for each case file, with the answers in short rows of exact text.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::path::Path;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::number::{DType, text};
use driftcheck_core::op::Correction;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use toml_writer::{ToTomlKey, ToTomlValue};

use super::Case;
use super::table_index::LargeFile;
use super::tensor_table::read_shape;
use crate::document::{Node, Source};
use crate::error::Result;
use crate::shell::Invocation;

const FORMAT: u32 = 1;
const HEADING: &str =
    "# Written by `driftcheck bless`. A row starts with the index of its first element.";
/// A larger tensor is stored as a summary, if the reference can compute it again.
pub const WHOLE_UP_TO: usize = 1024;

/// One file's goldens, by the name of their case.
pub type Goldens = BTreeMap<String, Stored>;

/// One case's golden, as its file holds it.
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
    /// The minimum, maximum and mean, for a reviewer to read.
    pub figures: String,
}

impl Summary {
    pub fn of(tensor: &Tensor) -> Self {
        let mut min = f64::INFINITY;
        let mut max = f64::NEG_INFINITY;
        let mut sum = 0.0;
        let mut finite = 0;
        for value in tensor.values().filter(|value| value.is_finite()) {
            // Which zero `min` and `max` prefer depends on the machine. Adding 0 turns -0 into 0.
            min = min.min(value + 0.0);
            max = max.max(value + 0.0);
            sum += value;
            finite += 1;
        }
        let show = |value| match finite {
            0 => "none".to_string(),
            _ => text::show(tensor.dtype().encode(value), tensor.dtype()),
        };
        let figures = format!(
            "min {}, max {}, mean {}, not finite {}",
            show(min),
            show(max),
            text::show_f64(sum / finite as f64),
            tensor.len() - finite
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
        let dtype = table.require("dtype")?.dtype()?;
        let shape = read_shape(table.require("shape")?)?;
        Ok(match table.get("rows") {
            Some(rows) => Self::Whole(read_rows(rows, dtype, &shape)?),
            None => Self::Summary(Summary {
                dtype,
                shape,
                digest: table.require("digest")?.string()?,
                figures: table.require("summary")?.string()?,
            }),
        })
    }

    fn write(&self, toml: &mut String) -> fmt::Result {
        let (dtype, shape) = match self {
            Self::Whole(tensor) => (tensor.dtype(), tensor.shape()),
            Self::Summary(summary) => (summary.dtype, summary.shape.as_slice()),
        };
        writeln!(toml, "dtype = \"{dtype}\"\nshape = {shape:?}")?;
        match self {
            Self::Whole(tensor) => write_rows(toml, tensor),
            Self::Summary(summary) => {
                writeln!(toml, "digest = {}", summary.digest.to_toml_value())?;
                writeln!(toml, "summary = {}", summary.figures.to_toml_value())
            }
        }
    }
}

fn read_rows(rows: Node<'_>, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let mut elements = Vec::new();
    for row in rows.items()? {
        let next = elements.len();
        let values = match row.str()?.split_once(':') {
            Some((start, values)) if start.trim().parse() == Ok(next) => values,
            _ => return Err(row.error(format!("this row should start with `{next}:`"))),
        };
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
    Ok(Tensor::from_bits(dtype, shape, |index| elements[index]))
}

fn write_rows(toml: &mut String, tensor: &Tensor) -> fmt::Result {
    // Wider elements get shorter rows, so that every line stays short.
    let per_row = match (tensor.dtype().is_float(), tensor.dtype().size()) {
        (_, 8) => 2,
        (true, _) | (false, 4) => 4,
        (false, _) => 8,
    };
    writeln!(toml, "rows = [")?;
    for start in (0..tensor.len()).step_by(per_row) {
        write!(toml, "  \"{start}:")?;
        for index in start..tensor.len().min(start + per_row) {
            write!(
                toml,
                " {}",
                text::show_exactly(tensor.bits(index), tensor.dtype())
            )?;
        }
        writeln!(toml, "\",")?;
    }
    writeln!(toml, "]")
}

impl Stored {
    pub fn new(case: &Case, answer: &Answer) -> Self {
        let can_recompute = case.has_built_in_golden();
        let values = |tensor: &Tensor| {
            if can_recompute && tensor.len() > WHOLE_UP_TO {
                Values::Summary(Summary::of(tensor))
            } else if can_recompute && tensor.dtype().is_float() {
                // Its NaNs are the reference's to choose, so their bits would only be noise.
                let (dtype, shape) = (tensor.dtype(), tensor.shape());
                Values::Whole(Tensor::from_values(dtype, shape, |index| {
                    tensor.value(index)
                }))
            } else {
                Values::Whole(tensor.clone())
            }
        };
        let mut outputs = BTreeMap::new();
        for (spec, tensor) in case.outputs.iter().zip(answer.tensors()) {
            outputs.insert(spec.name.clone(), values(tensor));
        }
        Self {
            case_digest: case.digest().to_string(),
            refusal: answer.refusal().map(String::from),
            outputs,
        }
    }

    /// Whether this is the golden that `answer` would be stored as.
    pub fn holds(&self, case: &Case, answer: &Answer) -> bool {
        let holds = |(spec, tensor): (&Spec, _)| {
            self.outputs
                .get(&spec.name)
                .is_some_and(|values| values.holds(tensor))
        };
        self.refusal.as_deref() == answer.refusal()
            && self.outputs.len() == answer.tensors().len()
            && case.outputs.iter().zip(answer.tensors()).all(holds)
    }

    /// Whether every NaN here has the bits that it has in `answer`, as every other element does.
    pub fn holds_bits(&self, case: &Case, answer: &Answer) -> bool {
        self.answer(case).is_some_and(|stored| {
            let bytes = stored.tensors().iter().map(Tensor::bytes);
            bytes.eq(answer.tensors().iter().map(Tensor::bytes))
        })
    }

    /// Says why this golden has moved, if it is just what the op's definition gave before it was corrected.
    pub fn correction(&self, case: &Case) -> Option<String> {
        let Correction { why, earlier } = case.reference.as_ref()?.correction()?;
        let earlier_answer = case.compute(&Behaviours::of([earlier]))?;
        let is_explained = case.has_built_in_golden()
            && self.case_digest == case.digest()
            && self.holds(case, &earlier_answer);
        is_explained.then(|| {
            format!(
                "the definition of {} has been corrected: {why} \
                 (a kernel that keeps the earlier results has the behaviour `{earlier}`)",
                case.op
            )
        })
    }

    /// The answer, if all of it is here and fits the case.
    pub fn answer(&self, case: &Case) -> Option<Answer> {
        if let Some(kind) = &self.refusal {
            return Some(Answer::Refused(kind.clone()));
        }
        let mut tensors = Vec::new();
        for spec in &case.outputs {
            let Values::Whole(tensor) = self.outputs.get(&spec.name)? else {
                return None;
            };
            if tensor.dtype() != spec.dtype || tensor.shape() != spec.shape {
                return None;
            }
            tensors.push(tensor.clone());
        }
        Some(Answer::Outputs(tensors))
    }

    /// Reads one `[[case]]` table, and returns its name too.
    fn read(table: Node<'_>) -> Result<(String, Self)> {
        table.table(&["name", "case_digest", "refused", "outputs"])?;
        let mut stored = Self {
            case_digest: table.require("case_digest")?.string()?,
            refusal: table.optional("refused", Node::string)?,
            outputs: BTreeMap::new(),
        };
        let outputs = table.optional("outputs", Node::entries)?;
        for output in outputs.unwrap_or_default() {
            let name = output.key().to_string();
            stored.outputs.insert(name, Values::read(output)?);
        }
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

/// Like [`read`], but it may leave out the goldens whose names are not `wanted`, which is quicker
/// for a large file.
pub(super) fn read_some(
    root: &Path,
    file: &Path,
    wanted: impl Fn(&str) -> bool,
) -> Result<Goldens> {
    let Some(large) = LargeFile::open(root, file) else {
        return read(root, file);
    };
    if let Some(excerpt) = large.excerpt(wanted) {
        return excerpt.source.parse(read_entries);
    }
    let source = Source::read(&root.join(file), file.display())?;
    let goldens = parse(&source)?;
    large.write_index(&source, &[]);
    Ok(goldens)
}

pub fn parse(source: &Source) -> Result<Goldens> {
    let mut is_too_new = false;
    let parsed = source.parse(|top| {
        if let Some(format) = top.get("format")
            && format.integer(FORMAT + 1..=u32::MAX).is_ok()
        {
            is_too_new = true;
            return Err(format.error(format!(
                "this golden has a newer format version than {FORMAT}; upgrade driftcheck"
            )));
        }
        if top.get("end").is_none() {
            return Err(source.error_at_end("the file is truncated: it has no `[end]`"));
        }
        top.table(&["format", "case", "end"])?;
        top.require("format")?.integer(FORMAT..=FORMAT)?;
        read_entries(top)
    });
    if is_too_new {
        return parsed;
    }
    let bless = Invocation::new("bless");
    let with_advice =
        |cause: &str| format!("{cause} (restore this golden, or delete it and run `{bless}`)");
    parsed.map_err(|error| error.map_cause(with_advice))
}

fn read_entries(top: Node<'_>) -> Result<Goldens> {
    let mut goldens = Goldens::new();
    top.sections("case", |table| {
        let (name, stored) = Stored::read(table)?;
        match goldens.insert(name, stored) {
            Some(_) => Err(table.error("this case has two goldens")),
            None => Ok(()),
        }
    })?;
    Ok(goldens)
}

pub fn to_toml(goldens: &Goldens) -> String {
    let mut toml = String::new();
    write_file(&mut toml, goldens).expect("writing to a string cannot fail");
    toml
}

fn write_file(toml: &mut String, goldens: &Goldens) -> fmt::Result {
    writeln!(toml, "{HEADING}\nformat = {FORMAT}")?;
    for (name, stored) in goldens {
        writeln!(toml, "\n[[case]]\nname = {}", name.to_toml_value())?;
        writeln!(toml, "case_digest = {}", stored.case_digest.to_toml_value())?;
        if let Some(kind) = &stored.refusal {
            writeln!(toml, "refused = {}", kind.to_toml_value())?;
        }
        for (output, values) in &stored.outputs {
            writeln!(toml, "[case.outputs.{}]", output.to_toml_key())?;
            values.write(toml)?;
        }
    }
    writeln!(toml, "\n[end]")
}

impl Case {
    /// The golden; or why it cannot be trusted, and what mends that.
    pub fn golden(&self) -> Result<&Answer, &str> {
        let checked = self.golden.get_or_init(|| self.check_golden());
        checked.as_ref().map_err(String::as_str)
    }

    /// Whether the built-in reference gives its golden, which can then be computed again.
    pub(crate) fn has_built_in_golden(&self) -> bool {
        self.reference.is_some() && self.golden_from.is_none()
    }

    /// The command that blesses this case and no other.
    pub fn bless_command(&self) -> Invocation {
        let command = Invocation::new("bless").exact(&self.id);
        match &self.included_from {
            Some(suite) => command.in_suite(suite),
            None => command,
        }
    }

    /// `problem`, with the command that mends it.
    pub fn needs_blessing(&self, problem: &str) -> String {
        format!("{problem}; run `{}`", self.bless_command())
    }

    fn check_golden(&self) -> Result<Answer, String> {
        let own = match self.golden_from {
            Some(_) => None,
            None => self.own_answer(),
        };
        if let Some(own) = &own {
            self.check_pins(own, "the reference")?;
        }
        let Some(stored) = &self.stored else {
            return Err(self.needs_blessing("the golden is missing"));
        };
        if stored.case_digest != self.digest() {
            let problem = "the golden is stale: the case has changed since it was blessed";
            return Err(self.needs_blessing(problem));
        }
        let mismatch = || self.needs_blessing("the golden is not what the reference gives");
        match own {
            Some(own) if stored.holds(self, &own) => Ok(own),
            Some(_) => Err(match stored.correction(self) {
                Some(correction) => self.needs_blessing(&correction),
                None => mismatch(),
            }),
            None => {
                let golden = stored.answer(self).ok_or_else(mismatch)?;
                self.check_pins(&golden, "the golden")?;
                Ok(golden)
            }
        }
    }
}
