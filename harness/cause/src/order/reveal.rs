//! Guessing the orders behind a kernel's sums, and saying what stands in the way if none holds.

use driftcheck_core::behaviour::{Architecture, BehavesAs, Behaviours};

use super::candidates::width;
use super::paths::Orders;
use super::search::{Found, LONGEST, Search};
use super::tree::Tree;
use crate::confirm::Trying;
use crate::lab::{Lab, Provenance};
use crate::observation::is_plain_sum;
use crate::sums::Site;

/// The definition counts as one.
const MOST_ORDERS: usize = 5;

/// Why no order is stated.
#[derive(Clone)]
pub enum NoOrder {
    /// The same input gave two answers.
    VariesBetweenRuns,
    /// No one tree of additions gives its answers.
    DependsOnData,
    /// There is a fixed tree, but no model has it.
    FitsNoModel,
    /// An order was found, and the input with this id does not follow it.
    DoesNotHoldFor(String),
}

#[derive(Clone)]
pub struct Revealed {
    /// What reproduces every answer, up to the signs of zeros; or why nothing does.
    pub description: Result<BehavesAs, NoOrder>,
    /// The order that was found first, which is that of the longest sums.
    pub order: Option<Behaviours>,
    /// Orders with other lanes and accumulators, which add just the same.
    pub equivalents: Vec<Behaviours>,
    pub tree: Option<Tree>,
}

impl Revealed {
    /// The tree, unless it holds only for the terms that it was measured with.
    pub fn fixed_tree(&self) -> Option<&Tree> {
        match self.description {
            Err(NoOrder::DependsOnData | NoOrder::VariesBetweenRuns) => None,
            _ => self.tree.as_ref(),
        }
    }
}

pub(crate) struct Revealing {
    architecture: Architecture,
    /// The site with the fewest other outputs.
    plainest: Site,
    orders: Orders,
    /// The first order that was found, and where.
    first: Option<(Found, Site)>,
}

impl Revealing {
    /// Runs a sum of each short length. `None` unless the op sums floats along one axis.
    pub fn start(trying: &mut Trying<'_, '_>, architecture: Architecture) -> Option<Self> {
        let mut origins = trying.lab.origins();
        origins
            .retain(|known| is_plain_sum(&known.case) && known.case.outputs[0].element_count() > 0);
        let sites = origins
            .iter()
            .filter_map(|known| Site::of(&known.draft, &known.case, 0));
        let plainest = sites.max_by_key(|site| (site.dtype().bits(), site.most_terms()))?;
        for depth in (1..=130).chain([300, 1024, 3001]) {
            if let Some((draft, case)) = trying.variants.telling_sum(&plainest, depth) {
                let id = format!("a sum of {depth} terms");
                trying.lab.run(id, Provenance::Drawn, draft, case);
            }
        }
        Some(Self {
            architecture,
            plainest,
            orders: Orders::new(),
            first: None,
        })
    }

    /// Descriptions that reproduce every answer so far.
    pub fn guess(&mut self, lab: &mut Lab<'_>) -> Vec<BehavesAs> {
        match self.find_orders(lab) {
            Some(()) => self.orders.describe(&lab.experiments),
            None => Vec::new(),
        }
    }

    /// Adds orders until each output of each experiment follows one. `None` if that fails.
    fn find_orders(&mut self, lab: &mut Lab<'_>) -> Option<()> {
        loop {
            self.orders.update(&lab.experiments);
            let experiments = lab.experiments.iter().enumerate();
            let misses = experiments
                .filter_map(|(at, known)| Some((at, known, self.orders.first_miss(at)?)));
            // A long sum tells the most, and short ones may take a path of their own.
            let Some((position, missed, index)) =
                misses.max_by_key(|(_, known, _)| known.case.depth())
            else {
                return Some(());
            };
            let offered = missed.case.behaviours();
            let depth = missed.case.depth().unwrap_or(1);
            // A sum over several axes has no site of its own, and probably the plainest one's order.
            let site = Site::of(&missed.draft, &missed.case, index)
                .unwrap_or_else(|| self.plainest.clone());
            if self.orders.orders.len() == MOST_ORDERS {
                return None;
            }
            let mut search = Search::new(lab, &site, self.architecture);
            let mut windows = [1..=LONGEST, depth.min(1024)..=LONGEST, 1..=depth].into_iter();
            let found = windows.find_map(|window| search.within(window, &offered))?;
            self.orders.orders.push(found.order.clone());
            self.first.get_or_insert((found, site));
            self.orders.update(&lab.experiments);
            if self.orders.first_miss(position) == Some(index) {
                return None;
            }
        }
    }

    /// `description` is what has survived new inputs, and `repeats` whether the kernel gives the
    /// same answers again.
    pub fn finish(
        self,
        lab: &mut Lab<'_>,
        description: Option<BehavesAs>,
        repeats: bool,
    ) -> Revealed {
        let (found, site) = match self.first {
            Some((found, site)) => (Some(found), site),
            None => (None, self.plainest),
        };
        let order = found.as_ref().map(|found| found.order.clone());
        let round = order.as_ref().map_or(8, width);
        // Two rounds and a tail show all that there is to see. A kernel may take only whole rounds.
        let depths = if round <= 16 {
            [(2 * round).max(8) + 3, 32]
        } else {
            [round + 3, round]
        };
        let tree = depths
            .into_iter()
            .find_map(|depth| Tree::measure(lab, &site, depth));
        let exception = order.as_ref().and_then(|order| {
            let exception = lab.first_refuting(&BehavesAs::Whole(order.clone()), 0)?;
            Some(exception.id.clone())
        });
        let description = match (description, exception) {
            (Some(description), _) => Ok(description),
            (None, _) if !repeats => Err(NoOrder::VariesBetweenRuns),
            (None, Some(id)) => Err(NoOrder::DoesNotHoldFor(id)),
            (None, None) => match &tree {
                Some(tree) if tree.holds_for_other_terms(lab, &site) => Err(NoOrder::FitsNoModel),
                _ => Err(NoOrder::DependsOnData),
            },
        };
        Revealed {
            description,
            order,
            equivalents: found.map_or(Vec::new(), |found| found.equivalents),
            tree,
        }
    }
}
