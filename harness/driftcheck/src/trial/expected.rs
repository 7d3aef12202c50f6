//! What a rule expects in place of the golden: the result of its `behaves_as`, or of its `same_as`.

use std::borrow::Cow;

use driftcheck_core::answer::Answer;
use driftcheck_core::compare::{Allowance, Peer};
use driftcheck_core::computation::Computation;

use crate::kernel::Reply;

/// What the kernel that a rule's `same_as` names made of the same case.
#[derive(Clone, Debug)]
pub struct PeerReply {
    pub peer: Peer,
    pub reply: Reply,
}

pub struct Expected<'a> {
    /// The rule's key that gives it.
    pub key: &'static str,
    pub answer: Cow<'a, Answer>,
}

impl<'a> Expected<'a> {
    /// `None` if `allows` expects the golden. The error says why there is nothing to compare with.
    pub fn under(
        allows: &Allowance,
        case: &Computation,
        actual: &Answer,
        peers: &'a [PeerReply],
    ) -> Result<Option<Self>, String> {
        let Some(peer) = &allows.same_as else {
            let behaves_as = allows.behaves_as.as_ref();
            let predicted = behaves_as.and_then(|stated| case.predict(stated, Some(actual), None));
            return Ok(predicted.map(|answer| Self {
                key: "behaves_as",
                answer: Cow::Owned(answer),
            }));
        };
        let compared = peers.iter().find(|known| known.peer == *peer);
        match compared.map(|known| &known.reply) {
            Some(Reply::Answer(answer)) => Ok(Some(Self {
                key: "same_as",
                answer: Cow::Borrowed(answer),
            })),
            Some(other) => Err(format!(
                "`same_as = {peer}` has nothing to compare with, because {}",
                other.account()
            )),
            None => Err(format!(
                "`same_as = {peer}` was not compared; \
                 only `driftcheck run` reaches other profiles and drivers"
            )),
        }
    }
}
