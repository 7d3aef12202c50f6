//! Running a case in several surroundings, and finding out which change its result follows.

use driftcheck_core::computation::Computation;
use driftcheck_core::symptom::{Side, Symptom};
use driftcheck_core::tensor::Tensor;

use super::surrounding::{Needs, Placement, Surrounding, USUAL_FILLER};
use super::unwritten::is_all;
use super::{Feature, Kernels, Reply, Request, Returns};

/// What a kernel gave for one case, in all its surroundings.
#[derive(Clone, Debug)]
pub struct Replies {
    /// Each distinct reply. The first is from the usual surrounding.
    pub distinct: Vec<Reply>,
    pub symptoms: Vec<Symptom>,
}

impl From<Reply> for Replies {
    fn from(only: Reply) -> Self {
        Self {
            distinct: vec![only],
            symptoms: Vec::new(),
        }
    }
}

/// `threads` are the profile's further thread counts.
pub fn examine(
    kernels: &mut dyn Kernels,
    case: &Computation,
    kernel: &str,
    threads: &[usize],
) -> Replies {
    let request = &Request::of_a_trial(case, kernel, threads);
    let returns = kernels.call_in_each(request, &case.inputs);
    Examination {
        kernels,
        request,
        inputs: &case.inputs,
    }
    .follow_up(returns)
}

pub struct Examination<'a> {
    pub kernels: &'a mut dyn Kernels,
    /// It has the surroundings of a trial.
    pub request: &'a Request,
    pub inputs: &'a [Tensor],
}

impl Examination<'_> {
    /// `returns` are what the request got. More calls are made only if those show something.
    pub fn follow_up(mut self, mut returns: Returns) -> Replies {
        if matches!(returns.first, Reply::Crashed(_))
            && self.kernels.declares(self.request, Feature::Surroundings)
        {
            returns = self.one_at_a_time(returns.first);
        }
        let Returns {
            first,
            others,
            breaches,
        } = returns;
        let mut replies = Replies::from(first);
        for breach in breaches {
            if !replies.symptoms.contains(&breach) {
                replies.symptoms.push(breach);
            }
        }
        let surroundings = self.request.surroundings.iter().skip(1);
        for (&surrounding, reply) in surroundings.zip(others) {
            let is_new = |reply: &Reply| {
                !replies
                    .distinct
                    .iter()
                    .any(|known| known.has_bytes_of(reply))
            };
            let Some(reply) = reply.filter(is_new) else {
                continue;
            };
            // This is the usual reply again, so a rule that states the gaps has only that to fit.
            if let Some(element) = self.left_unwritten(&replies.distinct[0], &reply, surrounding) {
                let symptom = Symptom::LeavesUnwritten { element };
                if !replies.symptoms.contains(&symptom) {
                    replies.symptoms.push(symptom);
                }
                continue;
            }
            let is_told =
                |symptom: &Symptom| symptom.is_a_crash() || *symptom == Symptom::MovesWhenRepeated;
            // A kernel may decline pointers that it cannot take.
            let is_declined = matches!(reply, Reply::Unsupported(_));
            if !reply.is_like(&replies.distinct[0])
                && !is_declined
                && !replies.symptoms.iter().any(is_told)
            {
                let symptom = self.blame(&replies.distinct[0], surrounding);
                if !replies.symptoms.contains(&symptom) {
                    replies.symptoms.push(symptom);
                }
            }
            replies.distinct.push(reply);
        }
        self.settle_reads(&mut replies.symptoms);
        replies.symptoms.sort_by_key(Symptom::kind);
        replies
    }

    fn call_in(&mut self, surrounding: Surrounding) -> Returns {
        let request = Request {
            surroundings: vec![surrounding],
            ..self.request.clone()
        };
        self.kernels.call_in_each(&request, self.inputs)
    }

    /// A crash loses the whole request, so this finds the surrounding that it came in.
    fn one_at_a_time(&mut self, crash: Reply) -> Returns {
        let mut returns = self.call_in(Surrounding::USUAL);
        if !returns.first.has_outputs() {
            return crash.into();
        }
        for &surrounding in &self.request.surroundings[1..] {
            let Returns {
                first, breaches, ..
            } = self.call_in(surrounding);
            returns.breaches.extend(breaches);
            let has_ended = !first.has_outputs();
            returns.others.push(Some(first));
            if has_ended {
                return returns;
            }
        }
        // It crashed only when the calls followed each other.
        returns.others = vec![Some(crash)];
        returns
    }

    /// Goes from the usual surrounding to `other` one change at a time, and blames the first change
    /// that moves the reply from `usual`, and does so again.
    fn blame(&mut self, usual: &Reply, other: Surrounding) -> Symptom {
        let moved = Surrounding {
            placement: other.placement,
            ..Surrounding::USUAL
        };
        let padded = Surrounding {
            around: other.around,
            ..moved
        };
        let filled = Surrounding {
            filler: other.filler,
            ..padded
        };
        let mut before = Surrounding::USUAL;
        for after in [moved, padded, filled, other] {
            if after == before {
                continue;
            }
            let reply = self.call_in(after).first;
            if reply.is_like(usual) {
                before = after;
                continue;
            }
            // Twice more each, since a kernel that races may agree with itself by chance.
            let is_steady = (0..2).all(|_| self.call_in(before).first.is_like(usual))
                && (after.threads > 1
                    || (0..2).all(|_| {
                        !reply.has_outputs() || self.call_in(after).first.is_like(&reply)
                    }));
            return match after.placement {
                _ if !is_steady => Symptom::MovesWhenRepeated,
                _ if after.threads > 1 => Symptom::MovesWithThreads(after.threads),
                Placement::End(_) if after == moved && matches!(reply, Reply::Crashed(_)) => {
                    Symptom::CrashesAtTheEnd
                }
                _ if after == moved && !reply.has_outputs() => Symptom::NeedsAlignment,
                _ if after == moved => Symptom::MovesWithAddresses,
                _ if after == padded => Symptom::UsesBytesOutside,
                _ => Symptom::UsesOldOutput {
                    element: self
                        .first_difference(usual, &reply)
                        .unwrap_or_else(|| "Its reply".into()),
                },
            };
        }
        match other.threads {
            1 => Symptom::MovesWhenRepeated,
            // A race between threads need not come again.
            threads => Symptom::MovesWithThreads(threads),
        }
    }

    /// Such as `y[3]`.
    fn first_difference(&self, ours: &Reply, theirs: &Reply) -> Option<String> {
        let pairs = ours
            .answer()?
            .tensors()
            .iter()
            .zip(theirs.answer()?.tensors());
        self.request
            .outputs
            .iter()
            .zip(pairs)
            .find_map(|(spec, (ours, theirs))| {
                Some(format!(
                    "{}[{}]",
                    spec.name,
                    ours.differences(theirs).next()?
                ))
            })
    }

    /// An element that the kernel does not write, if only such elements make `other` differ.
    fn left_unwritten(
        &mut self,
        usual: &Reply,
        other: &Reply,
        surrounding: Surrounding,
    ) -> Option<String> {
        let filler = surrounding.filler;
        self.only_unwritten([(usual, USUAL_FILLER), (other, filler)])?;
        // A copy of the bytes around a tensor looks the same, until the filler alone changes.
        let refilled = self.call_in(Surrounding {
            filler,
            ..Surrounding::USUAL
        });
        self.only_unwritten([(usual, USUAL_FILLER), (&refilled.first, filler)])
    }

    /// The first difference between two replies, if at each they hold the bytes that their outputs
    /// started with.
    fn only_unwritten(
        &self,
        [(ours, our_filler), (theirs, their_filler)]: [(&Reply, u8); 2],
    ) -> Option<String> {
        let mut pairs = ours
            .answer()?
            .tensors()
            .iter()
            .zip(theirs.answer()?.tensors());
        let is_unwritten = pairs.all(|(ours, theirs)| {
            let mut differences = ours.bit_differences(theirs);
            differences
                .all(|index| is_all(ours, index, our_filler) && is_all(theirs, index, their_filler))
        });
        is_unwritten.then(|| self.first_difference(ours, theirs))?
    }

    /// Measures how far the kernel reads past its tensors. Such a read may meet any bytes, so no
    /// other change is to blame for moving its results.
    fn settle_reads(&mut self, symptoms: &mut Vec<Symptom>) {
        let reads_outside = |symptom: &Symptom| matches!(symptom, Symptom::ReadsOutside { .. });
        if !symptoms.iter().any(reads_outside) {
            return;
        }
        for symptom in symptoms
            .iter_mut()
            .filter(|symptom| symptom.may_be_rounding())
        {
            *symptom = Symptom::UsesBytesOutside;
        }
        symptoms.dedup();
        // More room would only hide a read that the result depends on.
        if symptoms.contains(&Symptom::UsesBytesOutside) {
            return;
        }
        let reads_after = |symptom: &Symptom| {
            matches!(
                symptom,
                Symptom::ReadsOutside {
                    side: Side::After,
                    ..
                }
            )
        };
        let mut rooms =
            std::iter::successors(Some(16), |&room| (room < Needs::MOST).then_some(2 * room));
        let enough = rooms.find(|&room| {
            let surrounding = Surrounding {
                placement: Placement::End(room),
                ..Surrounding::AT_THE_END
            };
            !self.call_in(surrounding).breaches.iter().any(reads_after)
        });
        for symptom in symptoms {
            if let Symptom::ReadsOutside {
                side: Side::After,
                room,
                ..
            } = symptom
            {
                *room = enough;
            }
        }
    }
}
