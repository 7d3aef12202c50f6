//! Adding a case that we found to the suite.

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::files::Lock;
use driftcheck::internals::suite::{NewCase, Suite, case_names};

/// Appends `case` to the case file `stem`, under a free name. Returns its id.
pub fn append(suite: &Suite, stem: &str, case: &NewCase) -> Result<String> {
    let folder = suite.root.join("cases");
    let lock = Lock::folder(&folder)?;
    // A file that spells its cases as one inline array cannot be appended to, so the case goes
    // beside it.
    for stem in [stem.to_string(), format!("{stem}-found")] {
        let path = folder.join(format!("{stem}.toml"));
        let file = format!("cases/{stem}.toml");
        let old = if path.exists() {
            Source::read(&path, &file)?
        } else {
            Source::new(&file, String::new())
        };
        let taken = case_names(&old)?;
        let mut named = case.clone();
        for number in 2.. {
            if !taken.contains(&named.name) {
                break;
            }
            named.name = format!("{}-{number}", case.name);
        }
        let text = [old.text(), gap_after(old.text()), &named.to_toml()].concat();
        let new = Source::new(&file, text);
        if case_names(&new).is_ok() {
            lock.write(&path, new.text())?;
            return Ok(format!("{stem}::{}", named.name));
        }
    }
    Err(Error::new(format!(
        "cannot append to cases/{stem}.toml; the case is:\n{}",
        case.to_toml()
    )))
}

/// What leaves one empty line between `text` and a new table.
pub fn gap_after(text: &str) -> &'static str {
    match text.chars().last() {
        None => "",
        Some('\n') => "\n",
        Some(_) => "\n\n",
    }
}
