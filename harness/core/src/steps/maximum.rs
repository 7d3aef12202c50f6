//! Choosing the largest of some values.

use crate::behaviour::{Behaviour, Behaviours, Choice, Trap};
use crate::number::DType;

const NAN_STEP: &str = "NaN in a maximum";
const ADD_NANS: &str = "a NaN in the first, a middle and the last place: `plant`";

static NAN_SKIPPED: Choice = Choice::new(
    NAN_STEP,
    "nan_skipped",
    "takes a NaN only if there is nothing else",
)
.common(Trap::RareValues, ADD_NANS);
static NAN_IF_FIRST: Choice = Choice::new(
    NAN_STEP,
    "nan_if_first",
    "never displaces a NaN that comes first, and skips any other",
);
static NAN_RESTARTS: Choice = Choice::new(
    NAN_STEP,
    "nan_restarts",
    "takes the new value whenever either is a NaN, as x86's `maxps` does, and so forgets what came before one",
);
pub static OTHER_OF_EQUALS: Choice = Choice::new(
    "equal maxima",
    "other_of_equals",
    "takes the last of equal maxima where the first is asked for, or the reverse",
)
.common(
    Trap::OrdinaryValues,
    "rows whose largest value comes twice: `generate = \"exact_sums\"`",
);

pub static CHOICES: &[&Choice] = &[&NAN_SKIPPED, &NAN_IF_FIRST, &NAN_RESTARTS, &OTHER_OF_EQUALS];

pub fn behaviours(dtype: DType) -> Vec<Behaviour> {
    let choices = [&NAN_SKIPPED, &NAN_IF_FIRST, &NAN_RESTARTS];
    choices
        .into_iter()
        .filter(|_| dtype.is_float())
        .map(Behaviour::from)
        .collect()
}

#[derive(Clone, Copy)]
enum Nan {
    Largest,
    Skipped,
    IfFirst,
    Restarts,
}

#[derive(Clone, Copy)]
pub struct Maximum {
    nan: Nan,
    takes_last: bool,
}

impl Maximum {
    /// `takes_last` is whether the definition takes the last of equal values.
    pub fn new(takes_last: bool, with: &Behaviours) -> Self {
        let nan = with.select(&[
            (&NAN_SKIPPED, Nan::Skipped),
            (&NAN_IF_FIRST, Nan::IfFirst),
            (&NAN_RESTARTS, Nan::Restarts),
        ]);
        Self {
            nan: nan.unwrap_or(Nan::Largest),
            takes_last: takes_last != with.has(&OTHER_OF_EQUALS),
        }
    }

    fn displaces(self, value: f64, best: f64) -> bool {
        match (value.is_nan(), best.is_nan(), self.nan) {
            (false, false, _) => value > best || (self.takes_last && value == best),
            (_, _, Nan::Restarts) => true,
            (_, _, Nan::IfFirst) => false,
            (true, true, _) => self.takes_last,
            (is_new, _, Nan::Largest) => is_new,
            (is_new, _, Nan::Skipped) => !is_new,
        }
    }

    /// The position of the largest of `values`, and that value.
    pub fn of(self, values: impl Iterator<Item = f64>) -> (usize, f64) {
        let larger = |best: (usize, f64), next: (usize, f64)| {
            if self.displaces(next.1, best.1) {
                next
            } else {
                best
            }
        };
        values
            .enumerate()
            .reduce(larger)
            .unwrap_or((0, f64::NEG_INFINITY))
    }
}
