//! Which tensor of one profile's graph holds the same values as which of the other's.

use std::collections::HashMap;

use driftcheck::internals::error::Result;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::batch;
use super::graph::{Graph, Node};
use super::layout::{Conversion, Layout, are_interchangeable, converted};
use super::runtime::Named;
use super::side::Side;
use super::store::Slot;

/// Two tensors whose identity is only deduced are paired if the root mean square of their
/// difference is at most this share of their deviation. Unrelated values give about 1.4.
const MOST_DEPARTURE: f64 = 0.5;

/// The positions of the two profiles, wherever there is something for each.
pub const FIRST: usize = 0;
pub const SECOND: usize = 1;

/// A tensor's counterpart on the other profile.
pub struct Link {
    pub tensor: String,
    /// From the counterpart to the tensor that has this link.
    conversion: Conversion,
}

/// A graph may hold one tensor of the user's in several layouts. All of those link to the other
/// graph's first, so the links of the two firsts are mutual.
#[derive(Default)]
pub struct Pairing {
    links: [HashMap<String, Link>; 2],
    /// Whether the first side's tensors are the leading corners of the second's.
    is_batch: bool,
}

impl Pairing {
    pub fn of(sides: &[Side<'_>; 2], inputs: &Named, is_batch: bool) -> Result<Self> {
        let mut pairing = Self {
            is_batch,
            ..Self::default()
        };
        for (name, _) in inputs
            .iter()
            .filter(|(name, _)| sides[SECOND].tensors.has(name))
        {
            pairing.link_both(name, name, Conversion::NONE);
        }
        if is_batch {
            // A batch has other shapes, and those are no difference.
            let shapes = sides[FIRST].graph.shape_tensors();
            for tensor in sides[FIRST]
                .graph
                .nodes
                .iter()
                .flat_map(|node| &node.outputs)
            {
                if have_one_name(sides, tensor) && !shapes.contains(tensor) {
                    pairing.link_both(tensor, tensor, Conversion::NONE);
                }
            }
            return Ok(pairing);
        }
        let holders = sides.each_ref().map(|side| holders(&side.graph));
        let is_first_holder = |tensor: &String| {
            let mut firsts = holders.iter().map(|holder| Some(holder.get(tensor)?[0]));
            firsts.all(|first| first == Some(tensor))
        };
        let mut later_holders = Vec::new();
        for node in &sides[FIRST].graph.nodes {
            for tensor in node
                .outputs
                .iter()
                .filter(|output| have_one_name(sides, output))
            {
                let identity = sides[FIRST].graph.identities.get(tensor);
                let is_the_users = identity.is_some_and(|identity| !identity.is_deduced);
                if is_the_users && is_first_holder(tensor) {
                    pairing.link_both(tensor, tensor, Conversion::NONE);
                } else {
                    pairing.link_if_computed_alike(sides, node, tensor)?;
                    later_holders.extend(is_the_users.then_some(tensor));
                }
            }
        }
        for own in [FIRST, SECOND] {
            pairing.link_by_identity(sides, own, inputs)?;
        }
        // Values that have drifted too far to be recognised are still known by the user's name.
        for tensor in later_holders {
            if pairing
                .links
                .iter()
                .all(|links| !links.contains_key(tensor))
            {
                pairing.link_both(tensor, tensor, Conversion::NONE);
            }
        }
        Ok(pairing)
    }

    pub fn link(&self, own: usize, tensor: &str) -> Option<&Link> {
        self.links[own].get(tensor)
    }

    /// The second profile's counterpart of a tensor of the first, if each is the other's.
    pub fn mutual(&self, first: &str) -> Option<&String> {
        let second = &self.link(FIRST, first)?.tensor;
        (self.link(SECOND, second)?.tensor == first).then_some(second)
    }

    /// `counterpart`, a value of the other profile's, as the profile `own` would hold it in
    /// `tensor`.
    pub fn convert(
        &self,
        sides: &[Side<'_>; 2],
        own: usize,
        tensor: &str,
        counterpart: Tensor,
    ) -> Result<Tensor> {
        let conversion = self.links[own][tensor].conversion;
        let tensors = &sides[own].tensors;
        if self.is_batch {
            let own_part = match own {
                FIRST => batch::corner(&counterpart, &tensors.slot(tensor).shape),
                _ => batch::with_corner(tensors.get(tensor)?, &counterpart),
            };
            return Ok(own_part.unwrap_or(counterpart));
        }
        if conversion == Conversion::NONE && tensors.dtype(tensor) == Some(counterpart.dtype()) {
            return Ok(counterpart);
        }
        // If the shapes have come to differ, comparing the two says so.
        let moved = conversion.apply(&counterpart, &tensors.get(tensor)?);
        Ok(moved.unwrap_or(counterpart))
    }

    /// A `value` of the first side's `tensor`, rounded as far as the second holds it. Without this,
    /// a node that only moves values would seem to change them.
    pub fn as_second_holds(&self, sides: &[Side<'_>; 2], tensor: &str, value: Tensor) -> Tensor {
        let theirs = sides[SECOND]
            .tensors
            .dtype(&self.links[FIRST][tensor].tensor);
        let dtype = value.dtype();
        match theirs.filter(|theirs| theirs.bits() < dtype.bits()) {
            Some(narrow) => converted(converted(value, narrow), dtype),
            None => value,
        }
    }

    /// Where the other side keeps its counterpart of `tensor`, if that needs no converting.
    pub fn others_slot<'s>(
        &self,
        sides: &'s [Side<'_>; 2],
        own: usize,
        tensor: &str,
    ) -> Option<&'s Slot> {
        let link = &self.links[own][tensor];
        let slot = sides[other_than(own)].tensors.slot(&link.tensor);
        let is_as_it_is = !self.is_batch && link.conversion == Conversion::NONE;
        (is_as_it_is && sides[own].tensors.dtype(tensor) == Some(slot.dtype)).then_some(slot)
    }

    /// What the other profile computed for `tensor`, as the profile `own` would hold it.
    pub fn others_value(&self, sides: &[Side<'_>; 2], own: usize, tensor: &str) -> Result<Tensor> {
        let other = &sides[other_than(own)];
        let counterpart = other.tensors.get(&self.links[own][tensor].tensor)?;
        self.convert(sides, own, tensor, counterpart)
    }

    fn insert(&mut self, own: usize, tensor: &str, counterpart: &str, conversion: Conversion) {
        let link = Link {
            tensor: counterpart.to_string(),
            conversion,
        };
        self.links[own].insert(tensor.to_string(), link);
    }

    fn link_both(&mut self, first: &str, second: &str, to_first: Conversion) {
        self.insert(FIRST, first, second, to_first);
        self.insert(SECOND, second, first, to_first.reversed());
    }

    /// Pairs a tensor that both graphs have, if both compute it in the same way from paired
    /// tensors.
    fn link_if_computed_alike(
        &mut self,
        [first, second]: &[Side<'_>; 2],
        node: &Node,
        tensor: &str,
    ) -> Result<()> {
        let is_alike = |other: &Node| {
            other.signature == node.signature
                && other.inputs == node.inputs
                && other.outputs == node.outputs
        };
        let is_shared = |input: &String| {
            !first.tensors.has(input) || self.mutual(input).is_some_and(|mutual| mutual == input)
        };
        if second.graph.producer(tensor).is_some_and(is_alike) && node.inputs.iter().all(is_shared)
        {
            // Two CPUs can have the same graph, and yet blocks of different sizes.
            let [ours, theirs] = [first.tensors.get(tensor)?, second.tensors.get(tensor)?];
            let conversion = fitting_conversion(&theirs, &ours).unwrap_or(Conversion::NONE);
            self.link_both(tensor, tensor, conversion);
        }
        Ok(())
    }

    fn link_by_identity(
        &mut self,
        sides: &[Side<'_>; 2],
        own: usize,
        inputs: &Named,
    ) -> Result<()> {
        let (ours, theirs) = (&sides[own], &sides[other_than(own)]);
        let mut holders = holders(&theirs.graph);
        for (name, _) in inputs {
            holders.insert(name, vec![name]);
        }
        for tensor in ours.graph.nodes.iter().flat_map(|node| &node.outputs) {
            let Some(identity) = ours.graph.identities.get(tensor) else {
                continue;
            };
            for &holder in holders.get(&identity.name).into_iter().flatten() {
                if self.links[own].contains_key(tensor) {
                    break;
                }
                if !are_comparable(ours, tensor, theirs, holder) {
                    continue;
                }
                let (source, like) = (theirs.tensors.get(holder)?, ours.tensors.get(tensor)?);
                if let Some(conversion) = fitting_conversion(&source, &like) {
                    self.insert(own, tensor, holder, conversion);
                }
            }
        }
        Ok(())
    }
}

fn other_than(own: usize) -> usize {
    if own == FIRST { SECOND } else { FIRST }
}

/// For each tensor of the user's, the graph's tensors that hold it, in order.
fn holders(graph: &Graph) -> HashMap<&String, Vec<&String>> {
    let tensors = graph.nodes.iter().flat_map(|node| &node.outputs);
    let held = tensors.filter_map(|tensor| Some((&graph.identities.get(tensor)?.name, tensor)));
    held.into_group_map()
}

/// Whether both graphs have a tensor of this name, and mean the same by it.
fn have_one_name([first, second]: &[Side<'_>; 2], tensor: &str) -> bool {
    are_comparable(first, tensor, second, tensor)
        && first.graph.identities.get(tensor) == second.graph.identities.get(tensor)
}

fn are_comparable(ours: &Side<'_>, tensor: &str, theirs: &Side<'_>, counterpart: &str) -> bool {
    match (
        ours.tensors.dtype(tensor),
        theirs.tensors.dtype(counterpart),
    ) {
        (Some(first), Some(second)) => are_interchangeable(first, second),
        _ => false,
    }
}

/// The conversion that brings `source` nearest to `like`, if any brings it near.
fn fitting_conversion(source: &Tensor, like: &Tensor) -> Option<Conversion> {
    /// So near that no other layout could be nearer but by chance.
    const SURE: f64 = 1e-3;
    let mut best = None;
    let mut least = MOST_DEPARTURE;
    for (from, to) in Layout::ALL.into_iter().cartesian_product(Layout::ALL) {
        let conversion = Conversion { from, to };
        let is_redundant = from == to && conversion != Conversion::NONE;
        // At least one graph is plain, unless both are in blocks.
        let is_odd =
            [from, to].contains(&Layout::ChannelsLast) && ![from, to].contains(&Layout::Plain);
        if is_redundant || is_odd {
            continue;
        }
        let moved = conversion.apply(source, like);
        let departure = moved.and_then(|moved| departure(&moved, like));
        if let Some(departure) = departure.filter(|&departure| departure < least) {
            (best, least) = (Some(conversion), departure);
        }
        if least < SURE {
            break;
        }
    }
    best
}

/// The root mean square of the difference, over the standard deviation of `like`.
fn departure(tensor: &Tensor, like: &Tensor) -> Option<f64> {
    if tensor.equals(like) {
        return Some(0.0);
    }
    if !tensor.is_like(like) {
        return None;
    }
    let pairs = || {
        let pairs = tensor.values().zip(like.values());
        pairs.filter(|(ours, theirs)| ours.is_finite() && theirs.is_finite())
    };
    let mean = pairs().map(|(_, theirs)| theirs).sum::<f64>() / pairs().count() as f64;
    let (mut apart, mut spread) = (0.0, 0.0);
    for (ours, theirs) in pairs() {
        apart += (ours - theirs).powi(2);
        spread += (theirs - mean).powi(2);
    }
    Some((apart / spread).sqrt())
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;

    use super::*;

    fn noise(salt: usize) -> Tensor {
        let value = |index: usize| ((index * index * 31 + index * salt) % 101) as f64;
        Tensor::from_values(DType::F32, &[1, 16, 3, 5], value)
    }

    #[test]
    fn the_layout_is_found_from_the_values_and_unrelated_values_are_not_paired() {
        let plain = noise(7);
        let blocking = Conversion {
            from: Layout::Plain,
            to: Layout::Blocked(16),
        };
        let mut blocked = blocking.apply(&plain, &plain).unwrap();
        blocked.set_bits(3, DType::F32.encode(blocked.value(3) + 1.0));
        assert_eq!(fitting_conversion(&plain, &blocked), Some(blocking));
        assert_eq!(fitting_conversion(&noise(40), &blocked), None);
    }
}
