//! An op with its parameters and inputs: everything that is needed to compute an answer.

use std::cell::OnceCell;
use std::sync::OnceLock;

use crate::answer::Answer;
use crate::behaviour::{Behaviour, Behaviours, Choice, Fact, Facts};
use crate::compare::SumScales;
use crate::digest::Digest;
use crate::number::Format;
use crate::op::clamp::Clamp;
use crate::op::function::Function;
use crate::op::law::{BrokenLaw, Results};
use crate::op::leeway::{Leeways, working_format};
use crate::op::{Elements, Extra, Formula, Reference, Summed, Unrounded, fact};
use crate::ops::OPS;
use crate::params::{Params, Value};
use crate::spec::Spec;
use crate::steps::placement::{self, Misplacement};
use crate::steps::some_order::{self, SOME_ORDER};
use crate::steps::terms::DROPPED_CLAMP;
use crate::tensor::Tensor;

/// Made by `Draft::build`, or by filling an `Outline`.
pub struct Computation {
    pub op: String,
    /// The op's own, with their defaults filled in. The inputs' quantization is in `input_specs`.
    pub params: Params,
    /// What follows from those and from the tensors, such as multipliers. Only kernels read it.
    pub implied: Params,
    pub extras: Vec<Extra>,
    /// The activation that follows the op, if the case has one.
    pub clamp: Option<Clamp>,
    pub input_specs: Vec<Spec>,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Spec>,
    /// `None` for a custom op.
    pub reference: Option<Box<dyn Reference>>,
    /// How many values generators left out because the op does not cover them.
    pub left_out: usize,
    /// The keys in `params` that the digest leaves out.
    pub(crate) outside_digest: Vec<String>,
    pub(crate) is_built_in_elementwise: bool,
    /// The choices among `behaviours`.
    pub(crate) choices: OnceLock<Vec<&'static Choice>>,
}

/// The facts that do not take their name from an op's inputs or parameters.
const GENERAL_FACTS: [&str; 10] = [
    "length",
    "rows",
    "columns",
    "depth",
    "blocks",
    "stride",
    "broadcast",
    "scales",
    "granularity",
    "output",
];

/// The name of every fact that some built-in op has.
pub fn fact_names() -> Vec<&'static str> {
    let mut names = GENERAL_FACTS.to_vec();
    for op in OPS {
        names.extend(op.all_inputs());
        names.extend(op.params.iter().map(|param| param.name));
    }
    names.sort_unstable();
    names.dedup();
    names
}

impl Computation {
    /// Whether each output element depends on the input elements at its own index alone. A custom
    /// op is taken to be elementwise if all its tensors have one shape.
    pub fn is_elementwise(&self) -> bool {
        if self.reference.is_some() {
            return self.is_built_in_elementwise;
        }
        let has_tensors = !self.input_specs.is_empty() && !self.outputs.is_empty();
        has_tensors && self.specs().all(|spec| spec.shape == self.outputs[0].shape)
    }

    fn specs(&self) -> impl Iterator<Item = &Spec> {
        self.input_specs.iter().chain(&self.outputs)
    }

    /// The elements of its inputs and outputs together.
    pub fn element_count(&self) -> u64 {
        self.specs().map(|spec| spec.element_count() as u64).sum()
    }

    /// Its parameters, less those that were added later and have their defaults.
    pub(crate) fn stated_params(&self) -> Params {
        let is_stated = |(key, _): &&(String, Value)| !self.outside_digest.contains(key);
        self.params.iter().filter(is_stated).cloned().collect()
    }

    /// Its parameters and its inputs' quantization, as words.
    pub fn param_words(&self) -> Vec<(String, Vec<String>)> {
        let mut words: Vec<_> = self
            .params
            .iter()
            .map(|(key, value)| (key.clone(), value.words()))
            .collect();
        for spec in &self.input_specs {
            let params = spec
                .quantization
                .iter()
                .flat_map(|quantization| quantization.params_of(&spec.name));
            words.extend(params.map(|(key, value)| (key, value.words())));
        }
        words
    }

    /// A digest of whatever could change the answer. `source` names what gives that answer, if it
    /// is not the reference.
    pub fn digest(&self, source: &[&str]) -> String {
        let mut digest = Digest::default().with(&self.op);
        for (key, words) in self.param_words() {
            if !self.outside_digest.contains(&key) {
                digest = digest.with(key).with(words.join(" "));
            }
        }
        for spec in self.specs() {
            digest = digest.with(format!("{} {} {:?}", spec.name, spec.dtype, spec.shape));
        }
        for part in source {
            digest = digest.with(part);
        }
        for input in &self.inputs {
            digest = digest.with(input.bytes());
        }
        digest.finish()
    }

    /// What a kernel may choose a path by.
    pub fn facts(&self) -> Facts {
        let mut facts = self
            .reference
            .as_ref()
            .map_or(Vec::new(), |reference| reference.facts());
        if let Some(depth) = self.depth() {
            facts.push(fact("depth", depth));
        }
        for (key, value) in &self.params {
            let value: Fact = match value {
                // The output's type and quantization are told below.
                _ if key.contains('.') || key == "to" => continue,
                Value::Text(word) => word.as_str().into(),
                Value::Bool(flag) => flag.to_string().as_str().into(),
                Value::Integer(number) => Fact::Number(*number as i64),
                _ => continue,
            };
            facts.push((key.clone(), value));
        }
        if let Some(output) = self.outputs.first() {
            facts.push(fact("output", output.dtype.name()));
            facts.push(fact("length", output.element_count()));
        }
        facts.extend(
            self.input_specs
                .iter()
                .map(|spec| fact(&spec.name, spec.dtype.name())),
        );
        if self.specs().any(|spec| spec.quantization.is_some()) {
            let granularity = match self.specs().find_map(Spec::axis) {
                None => "tensor",
                Some(axis) if axis.block_size.is_none() => "axis",
                Some(_) => "block",
            };
            facts.push(fact("granularity", granularity));
        }
        facts
    }

    /// How many terms are added up for one output, if the op sums.
    pub fn depth(&self) -> Option<usize> {
        self.reference.as_ref()?.depth()
    }

    /// Where its terms lie, if each output is nothing but a sum of floats along a single axis.
    pub fn summed(&self) -> Option<Summed> {
        self.reference
            .as_ref()
            .filter(|_| self.clamp.is_none())?
            .summed()
    }

    /// The lowest and the highest finite value that the output at position `output` can have.
    pub fn range_of(&self, output: usize) -> (f64, f64) {
        let (lowest, highest) = self.outputs[output].dtype.finite_range();
        self.clamp.map_or((lowest, highest), |clamp| {
            (clamp.apply(lowest), clamp.apply(highest))
        })
    }

    /// What `sum_ulps` measures by, if the op sums floats.
    pub fn sum_scales(&self) -> Option<SumScales<'_>> {
        let proven = self.reference.as_ref()?.sum_scales(&self.inputs)?;
        let dtype = self.outputs[0].dtype;
        let leeways = OnceCell::new();
        Some(Box::new(move |index| {
            proven(index).checking_something(dtype.float_format(), || {
                let leeways = leeways.get_or_init(|| self.leeways(working_format(dtype)));
                leeways.as_ref().map_or(0.0, |leeway_at| leeway_at(index))
            })
        }))
    }

    /// How far off a sound kernel that computes in `working` may be, if the op says.
    pub fn leeways(&self, working: Format) -> Option<Leeways<'_>> {
        self.reference.as_ref()?.leeways(&self.inputs, working)
    }

    /// A law of the op that `answer` breaks, in the elements that `is_judged` takes.
    pub fn broken_law(
        &self,
        answer: &Answer,
        is_judged: &dyn Fn(usize) -> bool,
    ) -> Option<BrokenLaw> {
        let y = answer.tensors().first()?;
        let is_at_a_bound = |index| {
            self.clamp
                .is_some_and(|clamp| clamp.is_a_bound(y.value(index)))
        };
        let results = Results {
            y,
            working: working_format(y.dtype()),
            is_judged: &|index| is_judged(index) && !is_at_a_bound(index),
        };
        self.reference.as_ref()?.broken_law(&self.inputs, &results)
    }

    /// The elements of an input that the first output at `index` is made from, if that is known.
    pub fn reads(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        let reference = self.reference.as_ref()?;
        if let Some(sources) = reference.sources(input, index) {
            return Some(sources);
        }
        if self.inputs[input].len() != self.outputs[0].element_count() {
            return None;
        }
        let row = match reference.depth() {
            Some(depth) if reference.shares_sums() => depth,
            _ => self.is_elementwise().then_some(1)?,
        };
        Some((index - index % row..).take(row).collect())
    }

    /// The real function that the op rounds, if it is one.
    pub fn function(&self) -> Option<&'static Function> {
        self.reference.as_ref()?.function()
    }

    /// The behaviours that are worth trying on this case. A custom op has none.
    pub fn behaviours(&self) -> Vec<Behaviour> {
        let Some(reference) = &self.reference else {
            return Vec::new();
        };
        let mut behaviours = reference.behaviours();
        behaviours.extend(self.clamp.map(|_| Behaviour::from(&DROPPED_CLAMP)));
        if !self.outputs.is_empty() {
            behaviours.extend(placement::behaviours());
        }
        behaviours
    }

    /// Those of `behaviours` that depart from the definition by themselves.
    pub fn departures(&self) -> Vec<Behaviour> {
        let own = self
            .reference
            .as_ref()
            .map_or(Vec::new(), |reference| reference.own_behaviours());
        let mut departures = self.behaviours();
        departures.retain(|behaviour| !own.contains(behaviour));
        departures
    }

    /// The part of `with` that means something for this case.
    fn relevant(&self, with: &Behaviours) -> Behaviours {
        with.filter(|behaviour| {
            let choices = self.choices.get_or_init(|| {
                let mut choices: Vec<&Choice> = self
                    .behaviours()
                    .iter()
                    .map(|offered| offered.choice)
                    .collect();
                choices.dedup_by_key(|choice| choice.name);
                // `some_order` fits almost any sum, so it is not among the behaviours that a search
                // tries.
                choices.extend(self.sum_scales().map(|_| &SOME_ORDER));
                choices
            });
            choices.iter().any(|choice| behaviour.is(choice))
        })
    }

    /// The built-in reference under `with`, ready to give any element.
    pub fn formula(&self, with: &Behaviours) -> Option<Formula<'_>> {
        let with = self.relevant(with);
        let mut outputs = match self.reference.as_ref()?.formula(&self.inputs, &with) {
            Formula::Outputs(outputs) => outputs,
            refusal => return Some(refusal),
        };
        if with.has(&SOME_ORDER) {
            let exact = outputs.remove(0);
            outputs.push(some_order::apply(
                exact,
                self.outputs[0].dtype,
                self.sum_scales()?,
                &with,
            ));
        }
        if let Some(clamp) = self.clamp.filter(|_| !with.has(&DROPPED_CLAMP)) {
            let unclamped = outputs.remove(0);
            outputs.push(clamp.elements(self.outputs[0].dtype, unclamped));
        }
        let placed =
            outputs
                .into_iter()
                .zip(&self.outputs)
                .map(|(elements, spec)| -> Elements<'_> {
                    match Misplacement::chosen(spec, &with) {
                        Some(fault) => Box::new(move |index| fault.stored(index, &elements)),
                        None => elements,
                    }
                });
        Some(Formula::Outputs(placed.collect()))
    }

    /// The built-in reference's whole answer under `with`.
    pub fn compute(&self, with: &Behaviours) -> Option<Answer> {
        if let Some(answer) = self
            .reference
            .as_ref()?
            .fast_path(&self.inputs, &self.relevant(with))
        {
            return Some(answer);
        }
        Some(match self.formula(with)? {
            Formula::Refused(kind) => Answer::Refused(kind.to_string()),
            Formula::Outputs(outputs) => {
                let tensor = |(elements, spec): (Elements<'_>, &Spec)| {
                    Tensor::from_bits(spec.dtype, &spec.shape, elements)
                };
                Answer::Outputs(outputs.into_iter().zip(&self.outputs).map(tensor).collect())
            }
        })
    }

    pub fn before_rounding(&self, output: usize, index: usize) -> Option<Unrounded> {
        if output != 0 {
            return None;
        }
        self.reference
            .as_ref()?
            .before_rounding(&self.inputs, index)
    }
}
