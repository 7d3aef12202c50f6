//! The tree of additions behind one output, measured with no model of the kernel.
//!
//! The method is FPRev's (arXiv 2411.00442). Among terms that are all one unit, one is made huge
//! and another its negative. Every unit that meets either before they cancel is lost, so the result
//! counts the terms outside the smallest subtree that holds them both.

use std::collections::BTreeMap;

use driftcheck_core::number::{DType, Format, power_of_two};

use crate::lab::Lab;
use crate::sums::Site;
use crate::sums::{Size, Term, telling};

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    /// The term at this position.
    Term(usize),
    /// These, added from left to right.
    Sum(Vec<Tree>),
}

/// Such as `(0 + 2) + (1 + 3)`.
impl std::fmt::Display for Tree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let operand = |part: &Tree| match part {
            Self::Term(_) => part.to_string(),
            Self::Sum(_) => format!("({part})"),
        };
        match self {
            Self::Term(position) => write!(f, "{position}"),
            Self::Sum(parts) => f.write_str(&Vec::from_iter(parts.iter().map(operand)).join(" + ")),
        }
    }
}

impl Tree {
    /// `None` if the kernel declines `depth` terms, or its answers fit no tree.
    pub(super) fn measure(lab: &mut Lab<'_>, site: &Site, depth: usize) -> Option<Self> {
        let huge = power_of_two(site.format().max_exponent());
        // f16's largest value swamps only its smallest ones, in an f32 accumulator.
        let unit = if site.dtype() == DType::F16 {
            site.format().spacing(0.0)
        } else {
            1.0
        };
        let mut subtree_size = |first: usize, second: usize| {
            let mut terms = vec![[unit, 1.0]; depth];
            terms[first][0] = huge;
            terms[second][0] = -huge;
            let outside = (sum_of(lab, site, &terms)? / unit).round();
            (0.0..depth as f64)
                .contains(&outside)
                .then(|| depth - outside as usize)
        };
        Self::join(&Vec::from_iter(0..depth), &mut subtree_size)
    }

    /// The subtree that holds just `terms`.
    fn join(
        terms: &[usize],
        subtree_size: &mut impl FnMut(usize, usize) -> Option<usize>,
    ) -> Option<Self> {
        let (&first, others) = terms.split_first()?;
        // The terms that meet the first in a subtree of one size are the sibling that is added to
        // it there.
        let mut siblings: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &other in others {
            let size = subtree_size(first, other)?;
            siblings.entry(size).or_default().push(other);
        }
        let mut parts = vec![Self::Term(first)];
        let mut joined = 1;
        for (size, sibling) in siblings {
            joined += sibling.len();
            if size != joined {
                return None;
            }
            parts.push(Self::join(&sibling, subtree_size)?);
        }
        Some(if others.is_empty() {
            Self::Term(first)
        } else {
            Self::Sum(parts)
        })
    }

    pub fn terms(&self) -> usize {
        match self {
            Self::Term(_) => 1,
            Self::Sum(parts) => parts.iter().map(Self::terms).sum(),
        }
    }

    fn add_up(&self, terms: &[Term], format: Format) -> f64 {
        match self {
            Self::Term(position) => terms[*position][0],
            Self::Sum(parts) => parts.iter().fold(0.0, |sum, part| {
                format.round(sum + part.add_up(terms, format))
            }),
        }
    }

    /// Whether adding in this order, in some one type, gives what the kernel does for other terms
    /// too.
    pub(super) fn holds_for_other_terms(&self, lab: &mut Lab<'_>, site: &Site) -> bool {
        let mut formats = vec![site.format(), Format::F32, Format::F64];
        for trial in 0..16 {
            let mut terms = telling(site.format(), Size::Ordinary, self.terms(), trial);
            // Then it does not matter whether products are fused.
            terms.iter_mut().for_each(|term| term[1] = 1.0);
            let Some(sum) = sum_of(lab, site, &terms) else {
                return false;
            };
            // Most of these sums are pure rounding error, so another order is not even near.
            formats.retain(|&format| (self.add_up(&terms, format) - sum).abs() <= sum.abs() / 64.0);
        }
        !formats.is_empty()
    }
}

fn sum_of(lab: &mut Lab<'_>, site: &Site, terms: &[Term]) -> Option<f64> {
    let (_, result) = site.ask(lab, terms)?;
    Some(if site.is_mean() {
        result * terms.len() as f64
    } else {
        result
    })
}
