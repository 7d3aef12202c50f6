//! Finding the instruction at which two sides part, and the change after which they agree.
//! docs/locating.md has the method.

mod debugger;
mod flow;
mod hypothesis;
mod inferior;
mod instruction;
mod line;
pub mod located;
mod places;
pub mod remedy;
mod search;
mod sides;
mod smallest;
mod source;
pub mod stored;
mod symbols;
mod twins;
mod value;
mod watch;
mod watched;
mod watching;

use driftcheck::internals::error::Result;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Suite};

use itertools::Itertools;

use self::located::{Located, Obstacle, Unwatched};
pub use self::sides::Contender;
use self::sides::{Sides, differing, output_count};
use self::stored::StoredPlaces;
use crate::drivers::Launch;
use crate::records::{self, profile_digest};

/// The command that compares two sides, each of which is a profile and a kernel.
pub fn command(case_id: &str, sides: [(&str, &str); 2]) -> Invocation {
    let profiles = Vec::from_iter(sides.iter().map(|(profile, _)| profile).dedup());
    let kernels = Vec::from_iter(sides.iter().map(|(_, kernel)| kernel).dedup());
    Invocation::new("locate")
        .operand(case_id)
        .options("--kernel", &kernels)
        .options("--profile", &profiles)
}

/// Compares two sides on one case, and stores what it finds.
pub fn locate(
    suite: &Suite,
    case: &Case,
    contenders: [Contender<'_>; 2],
    launch: Launch,
    seeks_remedies: bool,
) -> Result<Located> {
    let mut sides = Sides::start(suite, launch, case, contenders)?;
    let mut located = Located {
        case: case.id.clone(),
        op: case.op.clone(),
        sides: contenders.map(Contender::named),
        outputs: output_count(case),
        differing: differing(sides.answers.each_ref()),
        part: None,
        places: Vec::new(),
        algorithms: None,
        unwatched: Vec::new(),
        remedies: Vec::new(),
        has_sought_remedies: false,
        unchanged_builds: Vec::new(),
    };
    if located.differing > 0 {
        // No experiment shows anything on a kernel whose outputs change by themselves.
        let unsteady = (0..2).filter(|&side| !sides.is_steady(side));
        located.unwatched = unsteady
            .map(|side| Unwatched {
                side,
                obstacle: Obstacle::Unsteady,
            })
            .collect();
        if located.unwatched.is_empty() {
            watching::find_places(&mut sides, &mut located);
            if seeks_remedies {
                located.has_sought_remedies = true;
                remedy::find_remedies(&mut sides, &mut located)?;
            }
        }
    }
    let mut files = sides.sessions[0].files();
    files.merge(&sides.sessions[1].files());
    files.add(
        located
            .places
            .iter()
            .filter_map(|place| place.code.file.as_ref()),
        &suite.root,
    );
    let profile_digests = contenders.map(|contender| profile_digest(contender.profile));
    let stored = StoredPlaces::new(located, case.digest().to_string(), profile_digests, files);
    stored.save(&records::folder(suite))?;
    Ok(stored.located)
}

impl Located {
    /// What tells a side from the other: its profile, or else its kernel.
    pub fn side_name(&self, side: usize) -> &str {
        let [first, second] = &self.sides;
        if first.profile == second.profile {
            &self.sides[side].kernel
        } else {
            &self.sides[side].profile
        }
    }
}
