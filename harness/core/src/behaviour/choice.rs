//! One way to do a step, and the parameters that it takes.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::architecture::Architecture;
use super::trap::Trap;
use crate::wording::unknown;

/// The most parameters that one choice may take.
const MOST_PARAMETERS: usize = 12;

/// Something that a kernel may do at one step, in place of what the definition does.
#[derive(Debug)]
pub struct Choice {
    /// Choices at the same step exclude each other.
    pub step: &'static str,
    pub name: &'static str,
    /// Completes "The kernel ...". A parameter's name in braces stands for its value, and
    /// "(s)" is a plural that follows the first parameter.
    pub does: &'static str,
    /// Takes the place of `does` for one behaviour, where its parameters are too many for a
    /// template.
    pub in_words: Option<fn(&Behaviour) -> String>,
    pub parameters: &'static [Parameter],
    /// For a common fault: what exposes it, and the case to add. The audit tries only these, and
    /// `explain` prefers them when a rarer choice fits equally well.
    pub trap: Option<(Trap, &'static str)>,
    /// False if results are misplaced, missing or incomplete, and not merely computed another way.
    pub is_arithmetic: bool,
    /// No kernel does it on purpose, so no rule is proposed for it.
    pub is_bug: bool,
    /// The only architecture that has the instruction behind it.
    pub only_on: Option<Architecture>,
    /// A choice that is known only as a bound has several extreme outcomes, and all others have
    /// one. Outcomes 0 and 1 are the ends of the bound, and any others are special values.
    pub outcomes: u8,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub values: Values,
    /// A parameter with a default is left out of the behaviour's name while it has that value.
    pub default: Option<i32>,
    /// The value that real kernels usually have, if one stands out.
    typical: Option<i32>,
    /// What a value other than the default adds to the choice's description.
    pub adds: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Values {
    /// From the first to the second.
    Numbers(i32, i32),
    /// The argument is the position of the word.
    Words(&'static [&'static str]),
}

impl Parameter {
    /// The name of the parameter that says which tensor a choice applies to. Choices at one step
    /// do not exclude each other if they apply to different tensors.
    pub const OPERAND: &str = "operand";

    pub const fn new(name: &'static str, values: Values) -> Self {
        Self {
            name,
            values,
            default: None,
            typical: None,
            adds: "",
        }
    }

    pub const fn typically(self, value: i32) -> Self {
        Self {
            typical: Some(value),
            ..self
        }
    }

    pub const fn optional(self, default: i32, adds: &'static str) -> Self {
        Self {
            default: Some(default),
            typical: Some(default),
            adds,
            ..self
        }
    }

    pub fn show(&self, argument: i32) -> String {
        match self.values {
            Values::Numbers(..) => argument.to_string(),
            Values::Words(words) => words[argument as usize].to_string(),
        }
    }

    fn parse(&self, text: &str) -> Result<i32, String> {
        let name = self.name;
        match self.values {
            Values::Numbers(low, high) => match text.parse() {
                Ok(number) if (low..=high).contains(&number) => Ok(number),
                _ => Err(format!(
                    "`{name}` must be an integer from {low} to {high}, not `{text}`"
                )),
            },
            Values::Words(words) => match words.iter().position(|word| *word == text) {
                Some(position) => Ok(position as i32),
                None => Err(unknown(name, text, words.iter().copied())),
            },
        }
    }
}

impl Choice {
    pub const fn new(step: &'static str, name: &'static str, does: &'static str) -> Self {
        Self {
            step,
            name,
            does,
            in_words: None,
            parameters: &[],
            trap: None,
            is_arithmetic: true,
            is_bug: false,
            only_on: None,
            outcomes: 1,
        }
    }

    pub const fn taking(self, parameters: &'static [Parameter]) -> Self {
        Self { parameters, ..self }
    }

    pub const fn described_by(self, in_words: fn(&Behaviour) -> String) -> Self {
        Self {
            in_words: Some(in_words),
            ..self
        }
    }

    pub const fn common(self, trap: Trap, case_to_add: &'static str) -> Self {
        Self {
            trap: Some((trap, case_to_add)),
            ..self
        }
    }

    pub const fn not_arithmetic(self) -> Self {
        Self {
            is_arithmetic: false,
            ..self.bug()
        }
    }

    pub const fn bug(self) -> Self {
        Self {
            is_bug: true,
            ..self
        }
    }

    pub const fn only_on(self, architecture: Architecture) -> Self {
        Self {
            only_on: Some(architecture),
            ..self
        }
    }

    pub const fn bounded(self, outcomes: u8) -> Self {
        Self { outcomes, ..self }
    }

    /// The behaviour with `given` for the first parameters, and the defaults for the rest.
    pub fn with(&'static self, given: &[i32]) -> Behaviour {
        let mut arguments = [0; MOST_PARAMETERS];
        for (position, parameter) in self.parameters.iter().enumerate() {
            let argument = given.get(position).copied().or(parameter.default);
            arguments[position] = argument.expect("a parameter with no default is always given");
        }
        Behaviour {
            choice: self,
            arguments,
            outcome: 0,
        }
    }

    /// The behaviour whose arguments are `text`, such as `bits=16, terms=2`.
    pub fn parse(&'static self, text: &str) -> Result<Behaviour, String> {
        let mut given = vec![None; self.parameters.len()];
        for argument in text
            .split(',')
            .filter(|argument| !argument.trim().is_empty())
        {
            let Some((name, value)) = argument.split_once('=') else {
                return Err(format!("write `{}` as `name=value`", argument.trim()));
            };
            let names = || self.parameters.iter().map(|parameter| parameter.name);
            let Some(position) = names().position(|known| known == name.trim()) else {
                return Err(unknown(
                    &format!("`{}` parameter", self.name),
                    name.trim(),
                    names(),
                ));
            };
            let value = self.parameters[position].parse(value.trim())?;
            if given[position].replace(value).is_some() {
                return Err(format!("`{}` is given twice", name.trim()));
            }
        }
        let mut arguments = Vec::new();
        for (parameter, given) in self.parameters.iter().zip(given) {
            let missing = || {
                format!(
                    "`{0}` needs `{1}`, as in `{0}({1}=...)`",
                    self.name, parameter.name
                )
            };
            arguments.push(given.or(parameter.default).ok_or_else(missing)?);
        }
        Ok(self.with(&arguments))
    }
}

/// A choice, with a value for each of its parameters.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    pub choice: &'static Choice,
    pub arguments: [i32; MOST_PARAMETERS],
    /// Which of the choice's `outcomes` to compute. It is no part of the name.
    pub outcome: u8,
}

impl From<&'static Choice> for Behaviour {
    fn from(choice: &'static Choice) -> Self {
        choice.with(&[])
    }
}

impl Behaviour {
    #[inline]
    pub fn is(&self, choice: &Choice) -> bool {
        std::ptr::eq(self.choice, choice)
    }

    fn parameters(&self) -> impl Iterator<Item = (&'static Parameter, i32)> {
        self.choice.parameters.iter().zip(self.arguments)
    }

    fn position_of(&self, parameter: &str) -> usize {
        let mut parameters = self.choice.parameters.iter();
        let position = parameters.position(|known| known.name == parameter);
        position.expect("steps ask only for the parameters that they declare")
    }

    pub fn argument(&self, parameter: &str) -> usize {
        self.arguments[self.position_of(parameter)] as usize
    }

    /// The same choice, with another argument for one parameter.
    #[must_use]
    pub fn setting(mut self, parameter: &str, argument: usize) -> Self {
        self.arguments[self.position_of(parameter)] = argument as i32;
        self
    }

    /// The same choice, with each word that `parameter` can take.
    pub fn with_each(self, parameter: &str) -> Vec<Self> {
        let Values::Words(words) = self.choice.parameters[self.position_of(parameter)].values
        else {
            unreachable!("`{parameter}` is declared to take words");
        };
        (0..words.len())
            .map(|word| self.setting(parameter, word))
            .collect()
    }

    /// How many arguments its name has to spell out.
    pub fn spelled_arguments(&self) -> usize {
        let parameters = self.parameters();
        parameters
            .filter(|(parameter, argument)| parameter.default != Some(*argument))
            .count()
    }

    /// The name of the tensor that it applies to, if it applies to just one.
    pub fn operand(&self) -> Option<&'static str> {
        match self.choice.parameters.first()? {
            Parameter {
                name: Parameter::OPERAND,
                values: Values::Words(words),
                ..
            } => Some(words[self.arguments[0] as usize]),
            _ => None,
        }
    }

    /// Whether no kernel can have both this and `other`.
    pub fn excludes(&self, other: &Self) -> bool {
        if self.choice.step != other.choice.step || self == other {
            return false;
        }
        match (self.operand(), other.operand()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => true,
        }
    }

    /// Whether it is a common fault, with the arguments that real kernels usually have.
    pub fn is_common(&self) -> bool {
        let is_typical = |(parameter, argument): (&Parameter, i32)| {
            parameter.typical.is_none_or(|typical| typical == argument)
        };
        self.choice.trap.is_some() && self.parameters().all(is_typical)
    }

    /// What it does, in words that complete "The kernel ...".
    pub fn describe(&self) -> String {
        if let Some(in_words) = self.choice.in_words {
            return in_words(self);
        }
        let mut words = self.choice.does.to_string();
        for (parameter, argument) in self.parameters() {
            if parameter.default.is_some_and(|default| default != argument) {
                words += parameter.adds;
            }
            words = words.replace(
                &format!("{{{}}}", parameter.name),
                &parameter.show(argument),
            );
        }
        words.replace("(s)", if self.arguments[0] == 1 { "" } else { "s" })
    }

    fn key(&self) -> (&'static str, [i32; MOST_PARAMETERS], u8) {
        (self.choice.name, self.arguments, self.outcome)
    }
}

/// As a rule spells it: `truncate`, or `wrapping_sum(bits=16, terms=2)`.
impl fmt::Display for Behaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<String> = self
            .parameters()
            .filter(|(parameter, argument)| parameter.default != Some(*argument))
            .map(|(parameter, argument)| format!("{}={}", parameter.name, parameter.show(argument)))
            .collect();
        if arguments.is_empty() {
            f.write_str(self.choice.name)
        } else {
            write!(f, "{}({})", self.choice.name, arguments.join(", "))
        }
    }
}

impl PartialEq for Behaviour {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.choice) && self.arguments == other.arguments && self.outcome == other.outcome
    }
}

impl Eq for Behaviour {}

impl Hash for Behaviour {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Ord for Behaviour {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.is(other.choice) {
            return (self.arguments, self.outcome).cmp(&(other.arguments, other.outcome));
        }
        self.choice.name.cmp(other.choice.name)
    }
}

impl PartialOrd for Behaviour {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
