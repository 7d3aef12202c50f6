//! What a Rust kernel sees.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};

use driftcheck_core::answer::Answer;
use driftcheck_core::number::DType;
use driftcheck_core::spec::Spec;
use driftcheck_core::wording::unknown;
use percent_encoding::percent_decode_str;

use super::{Element, Reply, Request};

/// What a kernel returns: `Ok` once it has written its outputs.
pub type Outcome = Result<(), Stop>;

/// Why a kernel has no outputs.
#[derive(Clone, Debug)]
pub struct Stop(pub(super) Reply);

impl Stop {
    /// The op's answer is a refusal of this `kind`, which is compared with the golden like any
    /// answer.
    pub fn refused(kind: impl Display) -> Self {
        Self(Reply::Answer(Answer::Refused(kind.to_string())))
    }

    /// The kernel does not handle this case. That fails unless a rule has `unsupported = true`.
    pub fn unsupported(why: impl Display) -> Self {
        Self(Reply::Unsupported(why.to_string()))
    }

    /// Something went wrong. No rule excuses this.
    pub fn error(why: impl Display) -> Self {
        Self(Reply::Error(why.to_string()))
    }
}

impl Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.account())
    }
}

/// Lets `?` pass on the errors of the code under test.
impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::error(error)
    }
}

/// One case's tensors and parameters.
///
/// Asking for a type or a single value that the case does not have declines it, so a kernel states
/// what it handles simply by asking.
pub struct Call<'a> {
    pub(super) request: &'a Request,
    pub(super) inputs: &'a [&'a [u8]],
    /// An output becomes `None` once the kernel has taken it.
    pub(super) outputs: Vec<Option<&'a mut [u8]>>,
    pub(super) threads: usize,
    /// A bit for each of the request's extras that the kernel has asked for.
    pub(super) asked: AtomicU64,
}

fn position(specs: &[Spec], kind: &str, name: &str) -> Result<usize, Stop> {
    let names = || specs.iter().map(|spec| spec.name.as_str());
    let found = names().position(|known| known == name);
    found.ok_or_else(|| Stop::error(unknown(kind, name, names())))
}

fn typed_position<T: Element>(specs: &[Spec], kind: &str, name: &str) -> Result<usize, Stop> {
    let at = position(specs, kind, name)?;
    match specs[at].dtype {
        dtype if dtype == T::DTYPE => Ok(at),
        dtype => Err(Stop::unsupported(format_args!(
            "`{name}` is {dtype}, and it takes {}",
            T::DTYPE
        ))),
    }
}

fn parse<T: FromStr>(key: &str, word: &str) -> Result<T, Stop> {
    let text = percent_decode_str(word).decode_utf8_lossy();
    let unfit = |_| {
        Stop::error(format_args!(
            "`{key}` is {text}, which is not a {}",
            std::any::type_name::<T>()
        ))
    };
    text.parse().map_err(unfit)
}

impl<'a> Call<'a> {
    fn note_asked(&self, name: &str) {
        for (position, names) in self.request.extras.iter().enumerate().take(64) {
            if names.iter().any(|known| known == name) {
                self.asked.fetch_or(1 << position, Ordering::Relaxed);
            }
        }
    }

    /// A kernel that never asked for an extra has computed something else, or failed for want of it.
    pub(super) fn unless_unasked(&self, outcome: Outcome) -> Outcome {
        let asked = self.asked.load(Ordering::Relaxed);
        let mut extras = self.request.extras.iter().enumerate().take(64);
        match (
            extras.find(|(position, _)| asked >> position & 1 == 0),
            outcome,
        ) {
            (Some((_, names)), Ok(()) | Err(Stop(Reply::Error(_)))) => {
                Err(Stop::unsupported(format_args!(
                    "the case has `{}`, and the kernel never asked for that",
                    names[0]
                )))
            }
            (_, outcome) => outcome,
        }
    }

    /// Whether the case gives an optional input, such as `bias`.
    pub fn has_input(&self, name: &str) -> bool {
        self.note_asked(name);
        self.request.inputs.iter().any(|spec| spec.name == name)
    }

    /// An input's elements, in row-major order.
    pub fn input<T: Element>(&self, name: &str) -> Result<&'a [T], Stop> {
        self.note_asked(name);
        let at = typed_position::<T>(&self.request.inputs, "input", name)?;
        Ok(bytemuck::cast_slice(self.inputs[at]))
    }

    /// An output's elements, to be written. They start as junk.
    pub fn output<T: Element>(&mut self, name: &str) -> Result<&'a mut [T], Stop> {
        let at = typed_position::<T>(&self.request.outputs, "output", name)?;
        match self.outputs[at].take() {
            Some(bytes) => Ok(bytemuck::cast_slice_mut(bytes)),
            None => Err(Stop::error(format!("the output `{name}` was taken twice"))),
        }
    }

    /// How many threads to use. It is 1, unless the profile's `threads` lists other counts.
    pub fn threads(&self) -> usize {
        self.threads
    }

    fn spec(&self, name: &str) -> Result<&'a Spec, Stop> {
        let specs = || self.request.inputs.iter().chain(&self.request.outputs);
        let names = specs().map(|spec| spec.name.as_str());
        let found = specs().find(|spec| spec.name == name);
        found.ok_or_else(|| Stop::error(unknown("tensor", name, names)))
    }

    /// The type of an input or output.
    pub fn dtype(&self, name: &str) -> Result<DType, Stop> {
        Ok(self.spec(name)?.dtype)
    }

    /// The shape of an input or output. A scalar's is empty.
    pub fn shape(&self, name: &str) -> Result<&'a [usize], Stop> {
        Ok(&self.spec(name)?.shape)
    }

    fn words(&self, key: &str) -> Option<&'a [String]> {
        self.note_asked(key);
        let (_, words) = self.request.params.iter().find(|(known, _)| known == key)?;
        Some(words)
    }

    fn required_words(&self, key: &str) -> Result<&'a [String], Stop> {
        let tensor = key
            .strip_suffix(".scale")
            .or(key.strip_suffix(".zero_point"));
        let is_of_codes = tensor.is_some_and(|name| name == "output" || self.spec(name).is_ok());
        if is_of_codes && self.words(key).is_none() {
            return Err(Stop::unsupported(format_args!(
                "the case has no `{key}`, and the kernel takes one"
            )));
        }
        let keys = self.request.params.iter().map(|(known, _)| known.as_str());
        self.words(key)
            .ok_or_else(|| Stop::error(unknown("parameter", key, keys)))
    }

    /// A parameter with one value, such as `output.scale` or `x.zero_point`.
    pub fn param<T: FromStr>(&self, key: &str) -> Result<T, Stop> {
        match self.required_words(key)? {
            // An empty string travels as no word at all.
            [] => parse(key, ""),
            [word] => parse(key, word),
            words => Err(Stop::unsupported(format_args!(
                "`{key}` has {} values, and it takes one",
                words.len()
            ))),
        }
    }

    /// A parameter that a case may lack, such as `x.axis`.
    pub fn optional<T: FromStr>(&self, key: &str) -> Result<Option<T>, Stop> {
        self.words(key).map(|_| self.param(key)).transpose()
    }

    /// A parameter with any number of values, such as `axes`.
    pub fn list<T: FromStr>(&self, key: &str) -> Result<Vec<T>, Stop> {
        self.required_words(key)?
            .iter()
            .map(|word| parse(key, word))
            .collect()
    }
}
