//! The built-in cases that `init` copies, and their goldens.

use std::collections::BTreeSet;
use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::bless::{Blessing, Kind};
use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::{Suite, read_cases};
use driftcheck_core::wording::unknown;
use driftcheck_engine::built_in::built_in_cases;
use itertools::Itertools;

use super::case_types::narrowed;
use super::templates::File;

/// The built-in case files that `--cases` names. With no `types`, they are whole.
pub fn chosen(names: &[String], types: &[DType]) -> Result<Vec<File>> {
    let built_in = built_in_cases();
    let known: Vec<&str> = built_in.keys().copied().chain(["all"]).collect();
    let names: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let strangers = names.iter().filter(|name| !known.contains(name));
    refuse(strangers.map(|name| Error::new(unknown("op", name, known.clone()))))?;
    let mut files = Vec::new();
    for (op, text) in built_in {
        let (file, is_named) = (
            File::new(format!("cases/{op}.toml"), text),
            names.contains(op),
        );
        if !is_named && !names.contains("all") {
            continue;
        }
        let file = if types.is_empty() {
            Some(file)
        } else {
            narrowed(&file, types)?
        };
        if file.is_none() && is_named {
            let types = types.iter().join(", ");
            return Err(Error::new(format!(
                "no built-in case of {op} has only {types}; --types lists the types of the outputs too"
            )));
        }
        files.extend(file);
    }
    Ok(files)
}

/// Makes the goldens of the new cases alone, whatever state the rest of the suite is in.
/// Returns how many cases there are.
pub fn bless(root: &Path, files: &[File]) -> Result<usize> {
    let mut cases = Vec::new();
    for file in files {
        if let Some(stem) = file.case_stem() {
            let source = Source::new(&file.path, file.text.clone());
            cases.extend(read_cases(&source, stem, root, &|_| true)?);
        }
    }
    let suite = Suite {
        root: root.to_owned(),
        cases,
        profiles: Vec::new(),
        accepts: Vec::new(),
    };
    let changes = Blessing {
        suite: &suite,
        only: Some(&|_| true),
        check: false,
    }
    .run(&mut |_| Ok(None))?;
    let failures = changes.iter().filter(|change| change.kind == Kind::Failed);
    refuse(failures.map(Error::new))?;
    Ok(suite.cases.len())
}
