//! The one seam between running kernels and everything that reads the results.

mod earlier;
mod file_digests;
pub mod format;
mod origin;
mod read;
mod run;
mod store;
mod write;

pub use self::earlier::Earlier;
pub use self::file_digests::FileDigests;
pub(crate) use self::format::is_same_profile;
pub use self::format::profile_digest;
pub use self::origin::is_made_folder;
pub use self::read::read;
pub use self::run::{Run, chosen_trials, narrow, not_run, partial_notice, require_whole};
pub use self::store::{file_safe, folder, has_any, has_any_of};
pub use self::write::Recorder;
