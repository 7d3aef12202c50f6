//! What `locate` found, in sentences. The terminal and the HTML page both use these.

use driftcheck::internals::table::{self, labelled};
use driftcheck_core::wording::{count, with_commas};
use driftcheck_engine::locate::located::{
    CodePlace, Executed, Experiment, Family, Hindrance, Located, LocatedPlace, Obstacle,
    OtherTrials, Remedy, RemedyKind, Role,
};
use itertools::Itertools;

use super::explanation::some_of;
use super::shared::visible;
use crate::terminal::{BOLD, paint};

/// Further places are named without their instructions.
const MOST_IN_FULL: usize = 4;

/// A label, and what stands beside it.
pub type Section = (&'static str, Vec<String>);

pub fn lines(located: &Located) -> Vec<String> {
    let sections = sections(located).into_iter();
    let body =
        sections.flat_map(|(label, lines)| labelled(label, lines.iter().map(|line| visible(line))));
    [paint(BOLD, visible(&heading(located)))]
        .into_iter()
        .chain(body)
        .collect()
}

pub fn heading(located: &Located) -> String {
    let [first, second] = &located.sides;
    let sides = match (
        first.kernel == second.kernel,
        first.profile == second.profile,
    ) {
        (true, _) => format!(
            "{} {}: {} against {}",
            first.kernel, located.case, first.label, second.label
        ),
        (_, true) => format!(
            "{} on {}: {} against {}",
            located.case, first.label, first.kernel, second.kernel
        ),
        _ => format!(
            "{}: {} on {} against {} on {}",
            located.case, first.kernel, first.label, second.kernel, second.label
        ),
    };
    match (located.differing, located.outputs) {
        (0, _) => format!("{sides}, no output differs"),
        (_, 0) => format!("{sides}, the decisions differ"),
        (differing, outputs) => {
            let verb = if differing == 1 { "differs" } else { "differ" };
            format!(
                "{sides}, {} of {} {verb}",
                with_commas(differing),
                count(with_commas(outputs), "output")
            )
        }
    }
}

pub fn sections(located: &Located) -> Vec<Section> {
    if located.differing == 0 {
        return Vec::new();
    }
    let mut sections = Vec::new();
    let partings = located.places.chunk_by(|a, b| a.parting == b.parting);
    for (number, places) in partings.enumerate() {
        let label = match places[0].role {
            Role::Comparison => "branch",
            Role::Origin if places[0].confirmed => "place",
            Role::Origin => "suspect",
        };
        let is_in_full = number < MOST_IN_FULL || places[0].role == Role::Comparison;
        sections.push((
            label,
            if is_in_full {
                parting_lines(located, places)
            } else {
                vec![whereabouts(&places[0].code)]
            },
        ));
    }
    sections.push(("shown", shown_lines(located)));
    sections.push(("remedy", remedy_lines(located)));
    sections
}

/// A C++ or Rust name without its generic arguments and parameters.
fn short_name(symbol: &str) -> String {
    let mut depth = 0;
    let is_outside = |letter: &char| {
        let was = depth;
        depth += i32::from("<(".contains(*letter)) - i32::from(">)".contains(*letter));
        was == 0 && depth == 0
    };
    let name = String::from_iter(symbol.chars().filter(is_outside));
    let is_whole = symbol.starts_with(['<', '(']) || symbol.contains("operator");
    if is_whole {
        symbol.to_string()
    } else {
        name.trim_end_matches(" const")
            .rsplit(' ')
            .next()
            .unwrap_or_default()
            .to_string()
    }
}

/// The line with its text, or else the binary with a symbol and an offset.
pub fn whereabouts(code: &CodePlace) -> String {
    if let (Some(file), Some(line)) = (&code.file, code.line) {
        return format!(
            "{file}:{line}   {}",
            code.source.as_deref().unwrap_or_default()
        )
        .trim_end()
        .to_string();
    }
    if let (Some(file), Some(line)) = (&code.file, code.near_line) {
        return format!("{file}, near line {line}, to which the compiler has moved it");
    }
    let binary = code
        .binary
        .as_deref()
        .map_or("code made at run time", |path| {
            path.rsplit('/').next().unwrap_or(path)
        });
    match code.symbol.as_deref().map(short_name) {
        Some(symbol) if code.is_in_symbol => format!("{binary}, {symbol}+{:#x}", code.offset),
        Some(symbol) => format!(
            "{binary} at {:#x}, which is {:#x} after {symbol}",
            code.address, code.offset
        ),
        None => format!("{binary} at {:#x}", code.address),
    }
}

fn remark(step: &Executed, steps: &[Executed]) -> &'static str {
    let has_product =
        steps.iter().any(|step| step.family == Family::Product) || step.operands.len() == 3;
    match step.family {
        Family::Fused => "rounds once",
        Family::Sum if has_product && steps.len() <= 2 => "rounds twice",
        Family::Estimate => "an estimate",
        _ => "",
    }
}

fn parting_lines(located: &Located, places: &[LocatedPlace]) -> Vec<String> {
    let first = places
        .iter()
        .find(|place| place.code.near_line.is_none())
        .unwrap_or(&places[0]);
    let mut lines = vec![whereabouts(&first.code)];
    let mut rows = Vec::new();
    for place in places {
        let mut side = located.side_name(place.side).to_string();
        if place.earlier_steps > 0 {
            rows.push(vec![
                std::mem::take(&mut side),
                format!("({})", count(place.earlier_steps, "earlier step")),
            ]);
        }
        for (position, step) in place.steps.iter().enumerate() {
            let note = match (place.role, step.line) {
                (Role::Comparison, _) if position == 0 => "as it runs".to_string(),
                (Role::Comparison, _) => {
                    format!("with {}'s values", located.side_name(1 - place.side))
                }
                (_, Some(line)) if step.line != place.code.line.or(place.code.near_line) => {
                    format!("on line {line}")
                }
                _ => remark(step, &place.steps).to_string(),
            };
            let values = format!("{} -> {}", some_of(&step.operands, ", "), step.result);
            rows.push(vec![
                std::mem::take(&mut side),
                step.instruction.clone(),
                values,
                note,
            ]);
        }
    }
    lines.extend(table::lines(&rows));
    for other in places
        .iter()
        .filter(|other| whereabouts(&other.code) != whereabouts(&first.code))
    {
        lines.push(format!(
            "on {} that is {}",
            located.side_name(other.side),
            whereabouts(&other.code)
        ));
    }
    lines.extend(
        first
            .called_from
            .iter()
            .map(|call| format!("called from {}", whereabouts(call))),
    );
    lines
}

fn obstacle_in_words(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Architecture => "only x86_64, aarch64 and armv7 can be".into(),
        Obstacle::Host => "on this machine only programs under qemu can be".into(),
        Obstacle::Elsewhere => "it does not run on this machine, natively or under qemu".into(),
        Obstacle::NoMarks => "its driver lacks `feature marks`, which today's C header, Python package and Rust library have".into(),
        Obstacle::Threads => "its kernel uses threads. Make it use one, or choose a smaller case".into(),
        Obstacle::TooLong(steps) => {
            format!("its kernel had not finished after {} instructions, on the smallest part that differs", with_commas(*steps as u64))
        }
        Obstacle::Unsteady => "its outputs change from one call to the next".into(),
        Obstacle::Failed(why) => why.lines().join(" "),
    }
}

fn experiment_in_words(located: &Located, side: usize) -> Option<String> {
    let places = Vec::from_iter(
        located
            .places
            .iter()
            .filter(|place| place.side == side && place.confirmed),
    );
    let (name, other) = (located.side_name(side), located.side_name(1 - side));
    let there = if places.len() == 1 {
        "there".to_string()
    } else {
        format!("at those {} places", places.len())
    };
    let change = match places.first()?.experiment? {
        Experiment::TookResult => format!("With {other}'s result put in {there} on {name}"),
        Experiment::LeftOut => {
            format!("With that line made to pass its value on unchanged on {name}")
        }
        Experiment::Reversed => format!("With the choice {there} made the other way on {name}"),
    };
    let outcome = match located
        .part
        .as_ref()
        .map_or(located.outputs, |part| part.outputs)
    {
        0 => "the decisions agree".to_string(),
        1 => "the output agrees".to_string(),
        outputs => format!("all {} outputs agree", with_commas(outputs)),
    };
    Some(format!("{change}, {outcome}."))
}

fn shown_lines(located: &Located) -> Vec<String> {
    let mut lines = Vec::new();
    for unwatched in &located.unwatched {
        lines.push(format!(
            "{} cannot be watched: {}.",
            located.side_name(unwatched.side),
            obstacle_in_words(&unwatched.obstacle)
        ));
    }
    if let Some([first, second]) = &located.algorithms {
        let [first, second] = [(0, first), (1, second)].map(|(side, names)| {
            format!("{} on {}", some_of(names, ", "), located.side_name(side))
        });
        lines.push(format!(
            "The two sides use different algorithms: {first}, and {second}."
        ));
    }
    match located.places.iter().find(|place| place.confirmed) {
        Some(first) => {
            lines.extend(experiment_in_words(located, first.side));
            if located
                .places
                .iter()
                .any(|place| place.confirmed && place.side != first.side)
            {
                lines.push("The same holds the other way round.".to_string());
            }
        }
        None if !located.places.is_empty() => {
            lines.push("No change at one place made the outputs agree. The suspects are where each side first does something of its own.".into());
        }
        None if located.unwatched.is_empty() => {
            lines.push("No arithmetic accounts for it. The sides may read or write different elements, which `explain` looks into.".into());
        }
        None => {}
    }
    if let Some(part) = &located.part {
        let shapes = part
            .shapes
            .iter()
            .map(|(name, shape)| format!("{name} {shape:?}"))
            .join(", ");
        lines.push(format!(
            "That is for a part of the case, with {shapes}, where {} of {} differed.",
            part.differing, part.outputs
        ));
    }
    lines
}

/// The changes of one profile.
fn change_in_words(parts: &[&Remedy]) -> String {
    let profile = &parts[0].profile;
    let with = |part: &&Remedy| {
        if part.change.starts_with("without ") {
            part.change.clone()
        } else {
            format!("with {}", part.change)
        }
    };
    let changes = parts.iter().map(with).unique().join(" and ");
    let files = Vec::from_iter(parts.iter().filter_map(|part| part.file.as_ref()).unique());
    match parts[0].kind {
        RemedyKind::Variable => format!("run {profile} {changes}"),
        RemedyKind::RustFlags => format!("build {profile}'s Rust {changes}"),
        RemedyKind::CompilerFlags if files.is_empty() => format!("build {profile} {changes}"),
        RemedyKind::CompilerFlags => {
            format!("build {} {changes} on {profile}", some_of(&files, ", "))
        }
    }
}

fn trials_in_words(trials: OtherTrials) -> String {
    let all = count(with_commas(trials.compared as u64), "trial");
    let mut words = match trials.differ {
        0 => format!(
            "That was tried: of {all}, {} differed and now none does.",
            trials.differed_before
        ),
        differ => format!(
            "That was tried: this case then agrees. Of {all}, {} differed and now {differ} do.",
            trials.differed_before
        ),
    };
    if trials.newly_differ > 0 {
        words += &format!(" {} of those agreed before.", trials.newly_differ);
    }
    if trials.left_golden > 0 {
        words += &format!(
            " The golden is no longer given in {}.",
            count(trials.left_golden, "trial")
        );
    }
    words
}

fn hindrance_in_words(hindrance: &Hindrance) -> String {
    match hindrance {
        Hindrance::NothingCompiled => "its build compiles nothing".into(),
        Hindrance::CompilerOutOfReach => {
            "its build ran no compiler that it finds through PATH, CC or CXX".into()
        }
        Hindrance::TooLarge(bytes) => {
            format!("the project has more than {} MB to copy", bytes >> 20)
        }
        Hindrance::CopyDiffers => "a fresh build gives other outputs than the present one".into(),
        Hindrance::Failed(why) => {
            let last = why
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("| ");
            format!("a copy of the project did not build ({last})")
        }
    }
}

fn remedy_lines(located: &Located) -> Vec<String> {
    let mut lines = Vec::new();
    for parts in located
        .remedies
        .chunk_by(|a, b| a.alternative == b.alternative)
    {
        let by_profile = parts.chunk_by(|a, b| a.profile == b.profile);
        let changes = by_profile
            .map(|parts| change_in_words(&Vec::from_iter(parts)))
            .join(", and ");
        let (first, rest) = changes.split_at(1);
        lines.push(if lines.is_empty() {
            format!("{}{rest}.", first.to_uppercase())
        } else {
            format!("Or {changes}.")
        });
        lines.push(trials_in_words(parts[0].trials));
    }
    if lines.is_empty() && located.has_sought_remedies {
        lines.push("None of the flags and CPUs that were tried makes them agree.".to_string());
        let unchanged = located.unchanged_builds.iter();
        let said = unchanged.map(|build| {
            format!(
                "No flag was tried on {}, as {}.",
                build.profile,
                hindrance_in_words(&build.hindrance)
            )
        });
        lines.extend(said.unique());
    }
    lines
}

#[test]
fn a_long_name_keeps_only_its_path() {
    assert_eq!(
        short_name("void acl::Each<(unsigned)6>::unroll<a::b(int)>(acl::Window const&) const"),
        "acl::Each::unroll"
    );
    assert_eq!(
        short_name("<f32 as core::ops::Mul>::mul"),
        "<f32 as core::ops::Mul>::mul"
    );
}
