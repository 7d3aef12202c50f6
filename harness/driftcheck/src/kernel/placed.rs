//! One tensor of a Rust kernel, laid out in a surrounding.

use std::ops::Range;

use driftcheck_core::spec::Spec;
use driftcheck_core::symptom::{Side, Symptom};

use super::guarded::Region;
use super::surrounding::{Needs, Placement, Surrounding};

/// How many bytes on each side are filled and checked. The guards catch what goes further.
const MARGIN: usize = 256;

pub struct Placed<'a> {
    spec: &'a Spec,
    region: Region,
    bytes: Range<usize>,
    with_margins: Range<usize>,
    around: u8,
}

impl<'a> Placed<'a> {
    /// `number` counts the call's tensors, so that no two are shifted alike.
    pub fn new(
        spec: &'a Spec,
        content: &[u8],
        number: usize,
        needs: Needs,
        surrounding: Surrounding,
    ) -> Self {
        let unit = needs.alignment.max(spec.dtype.size());
        let shifted = Needs::MOST + unit * (2 * number + 1);
        let after = needs.over_read + MARGIN + Needs::MOST;
        let mut region = Region::take(shifted + content.len() + after);
        let memory = region.bytes();
        let start = match surrounding.placement {
            Placement::Start => 0,
            Placement::Shifted => shifted,
            Placement::End(room) => {
                let room = needs.over_read + room.min(Needs::MOST);
                (memory.len() - room - content.len()) / unit * unit
            }
        };
        let bytes = start..start + content.len();
        let with_margins =
            start.saturating_sub(MARGIN)..memory.len().min(bytes.end + needs.over_read + MARGIN);
        for margin in [with_margins.start..bytes.start, bytes.end..with_margins.end] {
            memory[margin.clone()].copy_from_slice(&vec![surrounding.around; margin.len()]);
        }
        memory[bytes.clone()].copy_from_slice(content);
        Self {
            spec,
            region,
            bytes,
            with_margins,
            around: surrounding.around,
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.region.bytes()[self.bytes.clone()]
    }

    /// Adds what the kernel did outside the tensor to `breaches`.
    pub fn finish(mut self, breaches: &mut Vec<Symptom>) {
        let tensor = || self.spec.name.clone();
        for (side, margin) in [
            (Side::Before, self.with_margins.start..self.bytes.start),
            (Side::After, self.bytes.end..self.with_margins.end),
        ] {
            if self.region.bytes()[margin.clone()] != vec![self.around; margin.len()] {
                breaches.push(Symptom::WritesOutside {
                    tensor: tensor(),
                    side,
                });
            }
        }
        for touch in self.region.take_touches() {
            let (tensor, side) = (tensor(), touch.side);
            breaches.push(if touch.is_a_write {
                Symptom::WritesOutside { tensor, side }
            } else {
                Symptom::ReadsOutside {
                    tensor,
                    side,
                    room: None,
                }
            });
        }
        self.region.give_back();
    }
}
