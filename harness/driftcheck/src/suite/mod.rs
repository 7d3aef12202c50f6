//! A suite's files: cases, goldens, profiles and settings.

mod allowance;
mod case;
mod case_file;
mod draft;
mod filter;
mod glob;
mod globs;
pub mod golden;
mod listing;
mod load;
mod names;
mod npy;
mod profile;
mod profile_file;
mod read_allowance;
mod rule;
mod selection;
mod settings;
mod skip;
mod tensor_table;
mod variants;

pub use self::allowance::{Allowance, Limit, Limits};
pub use self::case::{Case, GoldenFrom};
pub use self::case_file::read_cases;
pub use self::draft::Draft;
pub use self::filter::Filter;
pub use self::glob::literal_glob;
pub use self::listing::Listing;
pub use self::load::{Suite, find_root};
pub use self::names::misleading_rules;
pub use self::profile::{CargoTest, DriverSpec, Profile};
pub use self::rule::Rule;
pub use self::settings::Accept;
pub use crate::parallel::in_parallel;
