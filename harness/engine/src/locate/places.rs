//! From what the experiments showed to the places that are reported.

use std::collections::HashSet;
use std::path::Path;

use driftcheck_core::answer::Answer;
use itertools::Itertools;

use super::flow::{Operation, Region, Site};
use super::hypothesis::{Patch, reads_common_values};
use super::instruction::Family;
use super::located::{CodePlace, Executed, Experiment, LocatedPlace, NamedSide, Role};
use super::search::Mend;
use super::symbols::SourceLine;
use super::twins::{Reach, Trace};
use super::value::Value;

const MOST_STEPS_SHOWN: usize = 4;
const MOST_LEVELS_UP: usize = 2;
const MOST_SUSPECTS: usize = 3;
const LONGEST_SOURCE_SHOWN: usize = 160;

/// `path` from the suite's folder, if it is in that or beside it.
pub fn name_from(root: &Path, path: &Path) -> String {
    let path = path.canonicalize().unwrap_or(path.to_owned());
    let starts = root
        .ancestors()
        .take(MOST_LEVELS_UP + 1)
        .filter(|start| start.parent().is_some());
    let relative = starts.enumerate().find_map(|(up, start)| {
        Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(start).ok()?))
    });
    relative.unwrap_or(path).display().to_string()
}

pub struct Places<'a> {
    pub root: &'a Path,
    pub sides: &'a [NamedSide; 2],
    pub list: Vec<LocatedPlace>,
}

impl Places<'_> {
    fn name_of(&self, path: &Path) -> String {
        name_from(self.root, path)
    }

    /// `line` is the true one, if that is known.
    fn code(&self, site: &Site, line: Option<&SourceLine>) -> CodePlace {
        let (position, given) = (&site.position, site.line());
        CodePlace {
            file: given.map(|line| self.name_of(&line.file)),
            line: line.map(|line| line.line),
            near_line: given.filter(|_| line.is_none()).map(|line| line.line),
            source: line
                .and_then(SourceLine::text)
                .map(|text| text.chars().take(LONGEST_SOURCE_SHOWN).collect()),
            binary: position.binary.as_deref().map(|path| self.name_of(path)),
            symbol: position.symbol.as_ref().map(|(name, _)| name.clone()),
            is_in_symbol: position.is_in_symbol,
            offset: position
                .symbol
                .as_ref()
                .map_or(position.address, |&(_, offset)| offset),
            address: position.address,
            instruction: site.text.clone(),
        }
    }

    /// Adds the place of the last of `operations`, or of its call.
    fn add(
        &mut self,
        side: usize,
        parting: usize,
        operations: &[Operation],
        twins: &[Operation],
        reach: Reach,
    ) -> &mut LocatedPlace {
        let head = &operations[operations.len() - 1];
        let call = head.site.call.as_ref().filter(|_| reach == Reach::Call);
        let (site, line) = call.map_or_else(
            || (&head.site, self.true_line(operations, twins.last())),
            |call| (call, call.line()),
        );
        let earlier_steps = operations.len().saturating_sub(MOST_STEPS_SHOWN);
        self.list.push(LocatedPlace {
            profile: self.sides[side].profile.clone(),
            side,
            parting,
            role: Role::Origin,
            confirmed: false,
            experiment: None,
            code: self.code(site, line),
            called_from: site
                .call
                .as_ref()
                .filter(|_| site.line().is_none())
                .map(|call| self.code(call, call.line())),
            steps: operations[earlier_steps..].iter().map(executed).collect(),
            earlier_steps,
        });
        self.list.last_mut().expect("one was just added")
    }

    /// The line of the last of `operations`. If the compiler has moved it from there, its twin may still show where that is.
    fn true_line<'o>(
        &self,
        operations: &'o [Operation],
        twin: Option<&'o Operation>,
    ) -> Option<&'o SourceLine> {
        let (head, earlier) = operations.split_last()?;
        let given = head.site.line()?;
        let twin = twin.filter(|_| self.sides[0].kernel == self.sides[1].kernel);
        let theirs = twin.and_then(|twin| twin.site.call.as_ref().unwrap_or(&twin.site).line());
        let theirs = theirs.filter(|theirs| theirs.is_beside(given));
        let shared =
            theirs.filter(|&theirs| earlier.iter().any(|step| step.site.line() == Some(theirs)));
        [shared, Some(given), theirs]
            .into_iter()
            .flatten()
            .find(|line| !line.lacks(head))
    }

    fn next_parting(&self) -> usize {
        self.list
            .iter()
            .map(|place| place.parting + 1)
            .max()
            .unwrap_or(0)
    }

    /// Reports the mend with the fewest places. The other side's counterparts are confirmed if its own mend is just those.
    pub fn add_mends(&mut self, mends: &[Option<Mend>; 2]) {
        let rank = |mend: &Mend| {
            let reach = mend.patches.iter().map(|patch| patch.reach).max();
            (
                reach == Some(Reach::Call),
                mend.spots().len(),
                mend.patches.iter().map(|patch| patch.ours.len()).max(),
            )
        };
        let found = (0..2).filter_map(|side| Some((side, mends[side].as_ref()?)));
        let Some((side, mend)) = found.min_by_key(|(_, mend)| rank(mend)) else {
            return;
        };
        let twins = mend.patches.iter().filter_map(|patch| patch.theirs.last());
        let counterparts: HashSet<_> = twins.map(|twin| twin.site.spot()).collect();
        let reverse = mends[1 - side].as_ref().filter(|reverse| {
            reverse
                .patches
                .iter()
                .all(|patch| counterparts.contains(&patch.head().site.spot()))
                && (reverse.spots().len() <= mend.spots().len()
                    || reverse
                        .patches
                        .iter()
                        .all(|patch| patch.head().site.line().is_none()))
        });

        let mut unshown = reverse.map_or(Vec::new(), |reverse| examples(&reverse.patches));
        for patch in examples(&mend.patches) {
            let parting = self.next_parting();
            confirm(
                self.add(side, parting, &patch.ours, &patch.theirs, patch.reach),
                patch.experiment,
            );
            let Some(twin) = patch.theirs.last() else {
                continue;
            };
            let blames_twin = |theirs: &&Patch| match theirs.reach {
                Reach::Call => theirs.head().site.spot() == twin.site.spot(),
                _ => theirs.head().site.own_spot() == twin.site.own_spot(),
            };
            let theirs = reverse.and_then(|reverse| reverse.patches.iter().find(blames_twin));
            unshown.retain(|theirs| !blames_twin(theirs));
            let place = self.add(
                1 - side,
                parting,
                &patch.theirs,
                &patch.ours,
                theirs.map_or(Reach::Instruction, |theirs| theirs.reach),
            );
            if let Some(theirs) = theirs {
                confirm(place, theirs.experiment);
            }
        }
        for patch in unshown {
            confirm(
                self.add(
                    1 - side,
                    self.next_parting(),
                    &patch.ours,
                    &patch.theirs,
                    patch.reach,
                ),
                patch.experiment,
            );
        }
        if let Some([before, after]) = mend.comparison.clone()
            && mend.patches.iter().all(|patch| !patch.head().compares())
        {
            let place = self.add(
                side,
                self.next_parting(),
                &[before, after],
                &[],
                Reach::Instruction,
            );
            place.role = Role::Comparison;
        }
    }

    /// For sides that no experiment could mend. Returns their functions, if they take different steps.
    pub fn add_suspects(&mut self, traces: [&Trace; 2]) -> Option<[Vec<String>; 2]> {
        let outputs = first_difference(&traces[0].answer, &traces[1].answer);
        let regions = [0, 1].map(|side| {
            let (flow, other) = (&traces[side].flow, &traces[1 - side].flow);
            let head = flow.producer_of(outputs?[side])?;
            flow.region(head, |_, argument| !other.holds(argument.value), |_| true)
        });
        for side in 0..2 {
            let other = traces[1 - side];
            let is_first_of_its_own = |operation: &&Operation| {
                !other.has(operation) && reads_common_values(operation, other)
            };
            let in_region = regions[side]
                .iter()
                .flat_map(Region::operations)
                .filter(is_first_of_its_own);
            let comparisons = traces[side]
                .flow
                .operations
                .iter()
                .filter(|operation| operation.compares())
                .filter(is_first_of_its_own);
            let suspects = in_region
                .chain(comparisons.take(1))
                .unique_by(|operation| operation.site.own_spot());
            for suspect in suspects.take(MOST_SUSPECTS) {
                self.add(
                    side,
                    self.next_parting(),
                    std::slice::from_ref(suspect),
                    &[],
                    Reach::Instruction,
                );
            }
        }
        let [Some(first), Some(second)] = &regions else {
            return None;
        };
        let steps = |region: &Region<'_>| {
            let unfused = region
                .families()
                .into_iter()
                .flat_map(|family| match family {
                    Family::Fused => vec![Family::Product, Family::Sum],
                    other => vec![other],
                });
            unfused.sorted().collect_vec()
        };
        // Lines that both sides run are one algorithm, however they were compiled.
        let has_own_lines = |(region, other): (&Region<'_>, &Trace)| {
            let spots = region.operations().map(|operation| operation.site.spot());
            spots.filter(|spot| !other.runs(spot)).unique().count() > 1
        };
        let are_apart = [(first, traces[1]), (second, traces[0])]
            .into_iter()
            .any(has_own_lines);
        let is_shaped_alike = steps(first) == steps(second) && shape(first) == shape(second);
        (are_apart && !is_shaped_alike)
            .then(|| [first, second].map(|region| self.functions(region.operations())))
    }

    /// The functions of each side of a mend that had to take a whole call as one step.
    pub fn algorithms(&self, mends: &[Option<Mend>; 2]) -> Option<[Vec<String>; 2]> {
        (0..2).find_map(|side| {
            let patches = &mends[side].as_ref()?.patches;
            let patch = patches
                .iter()
                .find(|patch| patch.ours.len().min(patch.theirs.len()) > MOST_STEPS_SHOWN)?;
            let mut functions =
                [&patch.ours, &patch.theirs].map(|operations| self.functions(operations.iter()));
            functions.rotate_left(side);
            Some(functions)
        })
    }

    fn functions<'a>(&self, operations: impl Iterator<Item = &'a Operation>) -> Vec<String> {
        let name = |operation: &Operation| {
            let site = &operation.site;
            let position = &site
                .call
                .as_ref()
                .filter(|_| site.position.is_intrinsic)
                .unwrap_or(site)
                .position;
            let binary = position.binary.as_ref().and_then(|path| path.file_name());
            match &position.symbol {
                Some((name, _)) if position.is_in_symbol => Some(name.clone()),
                _ => Some(binary?.to_string_lossy().into_owned()),
            }
        };
        operations.filter_map(name).unique().collect()
    }
}

/// How many of the head's arguments were computed inside the region, which tells a chain from a tree.
fn shape(region: &Region<'_>) -> usize {
    let sums = region.others.iter().filter(|other| other.adds());
    sums.filter(|sum| region.head.magnitudes().contains(&sum.result.magnitude()))
        .count()
}

fn confirm(place: &mut LocatedPlace, experiment: Experiment) {
    (place.confirmed, place.experiment) = (true, Some(experiment));
}

/// One patch for each place.
fn examples(patches: &[Patch]) -> Vec<&Patch> {
    let place = |patch: &&Patch| {
        if patch.reach == Reach::Call {
            patch.head().site.spot()
        } else {
            patch.head().site.own_spot()
        }
    };
    patches.iter().unique_by(place).collect()
}

fn first_difference(first: &Answer, second: &Answer) -> Option<[Value; 2]> {
    first
        .tensors()
        .iter()
        .zip(second.tensors())
        .find_map(|(ours, theirs)| {
            // An ordinary number can be traced to its producer more surely than a zero or a NaN.
            let values = |index| {
                [ours, theirs].map(|tensor| Value {
                    dtype: tensor.dtype(),
                    bits: tensor.bits(index),
                })
            };
            ours.differences(theirs).map(values).min_by_key(|pair| {
                pair.iter()
                    .any(|value| value.is_plain() || value.is_special())
            })
        })
}

fn executed(operation: &Operation) -> Executed {
    let result = match operation.family {
        Family::Compare => format!("{:?}", operation.result.relation()).to_lowercase(),
        Family::Mask => (operation.result.bits != 0).to_string(),
        _ => operation.result.show(),
    };
    Executed {
        instruction: operation.site.text.clone(),
        line: operation.site.line().map(|line| line.line),
        family: operation.family,
        operands: operation.values().map(Value::show).collect(),
        result,
    }
}
