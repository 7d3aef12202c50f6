//! Adding a case that we found to the suite.

use std::path::Path;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::files::Lock;
use driftcheck::internals::suite::{Case, Draft, Suite, read_cases};

/// Appends `draft` to the file of the case that it came from, under a free name. Returns its id.
pub fn append(suite: &Suite, origin: &Case, mut draft: Draft) -> Result<String> {
    let folder = suite.root.join("cases");
    let lock = Lock::folder(&folder)?;
    let name = draft.name.clone();
    // A file that spells its cases as one inline array cannot be appended to, so those go beside it.
    for stem in [
        origin.stem().to_string(),
        format!("{}-found", origin.stem()),
    ] {
        let (path, file) = (
            folder.join(format!("{stem}.toml")),
            format!("cases/{stem}.toml"),
        );
        let old = if path.exists() {
            Source::read(&path, &file)?.text().to_string()
        } else {
            String::new()
        };
        // The suite at hand may lack the file's other cases, and a case may have been saved a moment ago.
        let is_free = |name: &String| {
            Suite::load_part(&suite.root, Some(&format!("{stem}::{name}")))
                .map_or(true, |it| it.cases.is_empty())
        };
        draft.name = std::iter::once(name.clone())
            .chain((2..).map(|number| format!("{name}-{number}")))
            .find(is_free)
            .unwrap_or_default();
        let gap = if old.is_empty() {
            ""
        } else if old.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        let new = Source::new(&file, format!("{old}{gap}{}", draft.to_toml()));
        if read_cases(&new, &stem, Path::new("."), &|_| false).is_ok() {
            return lock
                .write(&path, new.text())
                .map(|()| format!("{stem}::{}", draft.name));
        }
    }
    Err(Error::new(format!(
        "cannot append to {}; the case is:\n{}",
        origin.place.file,
        draft.to_toml()
    )))
}

pub fn advice(id: &str) -> String {
    format!(
        "saved as {id}; run `{}` to give it a golden",
        driftcheck::internals::shell::Invocation::new("bless").exact(id)
    )
}
