//! What `init` is to write: a whole suite, or some parts for one that exists.

use std::path::Path;

use driftcheck::internals::error::Result;
use driftcheck::internals::targets::TRIPLE;

use super::kernel::Kernel;
use super::origin::Origin;
use super::profiles::Profiles;
use super::templates::{self, File, Language, OFFERED};
use super::{Args, cases, next_steps};

#[derive(Default)]
pub struct Plan {
    /// The language, if a whole suite is being started.
    pub new_suite: Option<Language>,
    pub files: Vec<File>,
    /// What the user should know about those files.
    pub advice: Vec<String>,
    pub next_steps: Vec<String>,
}

impl Plan {
    pub fn new(args: &Args, root: &Path, origin: Option<&Origin>) -> Result<Self> {
        let has_suite = root.join("cases").is_dir() || root.join("driftcheck.toml").is_file();
        let asks_for_parts = !args.cases.is_empty() || !args.profiles.is_empty() || args.ci;
        if has_suite && asks_for_parts {
            Self::parts(args, root)
        } else {
            Self::whole_suite(args, root, origin)
        }
    }

    fn whole_suite(args: &Args, root: &Path, origin: Option<&Origin>) -> Result<Self> {
        let language = args.lang.unwrap_or(Language::Rust);
        let mut files = cases::chosen(&args.cases, &args.types)?;
        let profiles = Profiles::choose(language, TRIPLE, &args.profiles)?;
        let kernel = Kernel::new(language, root, args.library.as_deref(), origin)?;

        let ops = files.iter().filter_map(File::case_stem);
        let unoffered: Vec<&str> = ops.filter(|&op| op != OFFERED).collect();
        let next_steps = next_steps::lines(language, &profiles, unoffered.len());
        files.extend(templates::example(language, &unoffered));
        files.extend(kernel.files);
        files.extend(profiles.files());
        files.extend(profiles.helpers());
        Ok(Self {
            new_suite: Some(language),
            files,
            advice: kernel.advice,
            next_steps,
        })
    }

    fn parts(args: &Args, root: &Path) -> Result<Self> {
        let mut files = cases::chosen(&args.cases, &args.types)?;
        if !args.profiles.is_empty() {
            let language = args.lang.or_else(|| Language::of_suite(root));
            let language = language.unwrap_or(Language::Rust);
            let profiles = Profiles::choose(language, TRIPLE, &args.profiles)?;
            files.extend(profiles.files());
            let is_lacking = |helper: &File| !root.join(&helper.path).is_file();
            files.extend(profiles.helpers().into_iter().filter(is_lacking));
        }
        Ok(Self {
            files,
            ..Self::default()
        })
    }
}
