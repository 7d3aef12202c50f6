//! What the reference makes of one case.

use driftcheck::internals::suite::Case;
use driftcheck_core::answer::Answer;

pub struct Evaluated<'a> {
    pub case: &'a Case,
    /// `None` for a custom op with no `data`.
    pub answer: Option<Answer>,
    /// How the answer contradicts the outputs that the case pins.
    pub contradiction: Option<String>,
}

impl<'a> Evaluated<'a> {
    pub fn of(case: &'a Case) -> Self {
        let answer = case.own_answer();
        let check = |answer| case.check_pins(answer, "the reference").err();
        Self {
            case,
            contradiction: answer.as_ref().and_then(check),
            answer,
        }
    }
}
