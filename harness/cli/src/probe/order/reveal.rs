//! Rounds of finding orders, and of trying to refute them with new lengths, shapes and terms.

use driftcheck_core::behaviour::{BehavesAs, Behaviours, Condition, Test};

use super::candidates::width;
use super::paths::Orders;
use super::search::{Found, LONGEST, Search};
use super::site::Site;
use super::terms::{Size, telling};
use super::tree::Tree;
use crate::probe::lab::Lab;
use crate::probe::variants::Variants;

const MOST_ROUNDS: usize = 6;
/// The definition counts as one.
const MOST_ORDERS: usize = 5;
/// An order is confirmed only by this many new inputs, none of which was used to find it.
const FRESH_INPUTS: usize = 240;

/// Why no order is stated.
pub enum Obstacle {
    /// The same input gave two answers.
    VariesBetweenRuns,
    /// No one tree of additions gives its answers.
    DependsOnData,
    /// There is a fixed tree, but no model has it.
    FitsNoModel,
    /// An order was found, and the input with this id does not follow it.
    DoesNotHoldFor(String),
}

pub struct Revealed {
    /// What reproduces every answer, up to the signs of zeros; or why nothing does.
    pub description: Result<BehavesAs, Obstacle>,
    /// How many new inputs that reproduced after it had been found.
    pub confirmed_on: usize,
    /// The order that was found first, which is that of the longest sums.
    pub order: Option<Behaviours>,
    /// Orders with other lanes and accumulators, which add just the same.
    pub equivalents: Vec<Behaviours>,
    pub tree: Option<Tree>,
}

/// `lab` has run some cases of an op that sums floats. `None` if the op has no sums along one axis.
pub fn reveal(lab: &mut Lab<'_>, is_x86: bool) -> Option<Revealed> {
    let with_outputs = lab
        .experiments
        .iter()
        .filter(|it| it.case.outputs[0].element_count() > 0);
    let plainest = with_outputs
        .filter_map(|it| Site::of(&it.draft, 0))
        .max_by_key(|site| (site.dtype().bits(), site.most_terms()))?;
    let mut revealing = Revealing {
        origins: lab.experiments.len(),
        lab,
        is_x86,
        plainest,
        variants: Variants::new(),
        orders: Orders::default(),
        first: None,
    };
    revealing.orders.orders.push(Behaviours::NONE);
    Some(revealing.run())
}

struct Revealing<'a, 'k> {
    lab: &'a mut Lab<'k>,
    is_x86: bool,
    /// How many of the lab's experiments came from case files.
    origins: usize,
    /// The site with the fewest other outputs.
    plainest: Site,
    variants: Variants,
    orders: Orders,
    /// The first order that was found, and where.
    first: Option<(Found, Site)>,
}

impl Revealing<'_, '_> {
    fn run(mut self) -> Revealed {
        let plainest = self.plainest.clone();
        for depth in (1..=130).chain([300, 1024, 3001]) {
            self.run_sum(&plainest, depth);
        }
        let confirmed = self.confirm();
        let (found, site) = self.first.take().unzip();
        let site = site.unwrap_or(plainest);
        let order = found.as_ref().map(|it| it.order.clone());
        let round = order.as_ref().map_or(8, width);
        // Two rounds and a tail show all that there is to see. A kernel may take only whole rounds.
        let depths = if round <= 16 {
            [(2 * round).max(8) + 3, 32]
        } else {
            [round + 3, round]
        };
        let tree = depths
            .into_iter()
            .find_map(|depth| Tree::measure(self.lab, &site, depth));
        Revealed {
            confirmed_on: confirmed.as_ref().map_or(0, |(_, fresh)| *fresh),
            description: match confirmed {
                Ok((description, _)) => Ok(description),
                Err(id) if order.is_some() => Err(Obstacle::DoesNotHoldFor(id)),
                Err(_) => Err(self.obstacle(&site, tree.as_ref())),
            },
            order,
            equivalents: found.map_or(Vec::new(), |it| it.equivalents),
            tree,
        }
    }

    /// A description, and the number of new inputs that confirmed it; or the id of an input that
    /// nothing reproduces.
    fn confirm(&mut self) -> Result<(BehavesAs, usize), String> {
        let mut last: Option<(BehavesAs, usize)> = None;
        for _ in 0..MOST_ROUNDS {
            self.find_orders()?;
            let Some(description) = self.orders.describe(&self.lab.experiments) else {
                break;
            };
            if let Some(confirmed) = last.filter(|(last, _)| *last == description) {
                return Ok(confirmed);
            }
            let known = self.lab.experiments.len();
            self.run_thresholds(&description);
            self.run_fresh_inputs();
            last = Some((description, self.lab.experiments.len() - known));
        }
        Err(self.first_exception())
    }

    fn first_exception(&self) -> String {
        let first = match &self.first {
            Some((found, _)) => found.order.clone(),
            None => Behaviours::NONE,
        };
        let position = self.lab.first_refuting(&BehavesAs::Whole(first), 0);
        self.lab.experiments[position.unwrap_or(0)].id.clone()
    }

    /// Adds orders until each output of each experiment follows one.
    fn find_orders(&mut self) -> Result<(), String> {
        loop {
            self.orders.update(&self.lab.experiments);
            let experiments = self.lab.experiments.iter().enumerate();
            let misses =
                experiments.filter_map(|(at, it)| Some((at, it, self.orders.first_miss(at)?)));
            // A long sum tells the most, and short ones may take a path of their own.
            let Some((position, missed, index)) = misses.max_by_key(|(_, it, _)| it.case.depth())
            else {
                return Ok(());
            };
            let (id, offered) = (missed.id.clone(), missed.case.behaviours());
            let depth = missed.case.depth().unwrap_or(1);
            let site = Site::of(&missed.draft, index)
                .filter(|_| self.orders.orders.len() < MOST_ORDERS)
                .ok_or(&id)?;

            let mut search = Search::new(self.lab, &site, self.is_x86);
            let mut windows = [1..=LONGEST, depth.min(1024)..=LONGEST, 1..=depth].into_iter();
            let found = windows
                .find_map(|window| search.within(window, &offered))
                .ok_or(&id)?;
            self.orders.orders.push(found.order.clone());
            self.first.get_or_insert((found, site));
            self.orders.update(&self.lab.experiments);
            if self.orders.first_miss(position) == Some(index) {
                return Err(id);
            }
        }
    }

    fn run_sum(&mut self, site: &Site, depth: usize) {
        // The search has used the first trials of each length.
        let trial = 100 + self.lab.experiments.len();
        let depth = depth.min(site.most_terms());
        let terms = telling(site.format(), Size::Ordinary, depth, trial);
        if let Some((draft, case)) = site.case(&terms) {
            self.lab.run(format!("a sum of {depth} terms"), draft, case);
        }
    }

    /// Tries both sides of each length at which `description` changes its order.
    fn run_thresholds(&mut self, description: &BehavesAs) {
        let BehavesAs::When {
            conditions,
            then,
            otherwise,
        } = description
        else {
            return;
        };
        if let [Condition { fact, test }] = &conditions[..]
            && let Test::AtLeast(threshold) = test
            && fact == "depth"
        {
            let (site, threshold) = (self.plainest.clone(), *threshold as usize);
            for depth in [threshold - 1, threshold].repeat(8) {
                self.run_sum(&site, depth);
            }
        }
        self.run_thresholds(then);
        self.run_thresholds(otherwise);
    }

    /// Half are variants of the cases. The others have a variant's shape, and telling terms of any
    /// length.
    fn run_fresh_inputs(&mut self) {
        let enough = self.lab.experiments.len() + FRESH_INPUTS;
        for attempt in 0..8 * FRESH_INPUTS {
            if self.lab.experiments.len() == enough {
                break;
            }
            let origin = &self.lab.experiments[self.variants.below(self.origins)];
            let Some((draft, case)) = self.variants.of(&origin.draft) else {
                continue;
            };
            match Site::of(&draft, 0).filter(|_| attempt % 2 == 0) {
                Some(site) => {
                    let longest = (site.most_terms() / 16).clamp(1, 16 << self.variants.below(9));
                    let depth = 1 + self.variants.below(longest);
                    self.run_sum(&site, depth);
                }
                None => {
                    let id = self.lab.next_id(self.origins);
                    self.lab.run(id, draft, case);
                }
            }
        }
    }

    fn obstacle(&mut self, site: &Site, tree: Option<&Tree>) -> Obstacle {
        if !self.lab.repeats_itself() {
            Obstacle::VariesBetweenRuns
        } else if tree.is_some_and(|tree| tree.holds_for_other_terms(self.lab, site)) {
            Obstacle::FitsNoModel
        } else {
            Obstacle::DependsOnData
        }
    }
}
