//! A suite's files: cases, goldens, profiles and settings.

mod accept;
mod case;
mod case_file;
mod case_table;
mod filter;
mod gguf;
mod glob;
mod globs;
pub mod golden;
mod listing;
mod load;
mod names;
mod new_case;
mod npy;
mod part;
mod profile;
mod profile_file;
mod read_allowance;
mod read_generator;
mod read_params;
mod rule;
mod rule_edits;
mod rule_names;
mod selection;
mod settings;
mod skip;
mod table_index;
mod tensor_table;
mod variants;
mod weights;

pub use self::accept::{Accept, Gap};
pub use self::case::{Case, GoldenFrom, Pins, Within};
pub use self::case_file::{case_names, read_cases};
pub use self::filter::Filter;
pub use self::glob::literal_glob;
pub use self::listing::Listing;
pub use self::load::{Suite, find_root};
pub(crate) use self::names::misleading_rules;
pub use self::new_case::{NewCase, toml_string};
pub use self::npy::{Array, to_npy};
pub use self::profile::{CargoTest, DriverSpec, Profile};
pub use self::rule::Rule;
pub(crate) use self::rule_names::check_kernels;

pub use crate::parallel::in_parallel;
