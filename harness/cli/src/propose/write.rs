//! Adding rules to the end of a profile's file, and changing nothing else in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::document::Source;
use driftcheck::internals::error::Result;
use driftcheck::internals::files::{Lock, io_error};
use driftcheck::internals::suite::{Profile, Suite};

use crate::new_rule::NewRule;
use crate::save::gap_after;

/// Whether a symbolic link gives another profile the same file.
pub fn shares_its_file(suite: &Suite, profile: &Profile) -> bool {
    let file_of = |profile| real_path(&suite.root, profile).ok();
    let own = file_of(profile);
    let mut others = suite.profiles.iter().filter(|it| it.name != profile.name);
    others.any(|other| file_of(other) == own)
}

fn real_path(root: &Path, profile: &Profile) -> Result<PathBuf> {
    let path = root.join(&profile.place.file);
    path.canonicalize().map_err(io_error(&path))
}

/// Adds each rule to its profile. No file is written until the new text of every one is ready.
pub fn append_rules(root: &Path, rules: &[(&Profile, NewRule<'_>)]) -> Result<()> {
    let lock = Lock::folder(&root.join("arch-configs"))?;
    let mut files: BTreeMap<PathBuf, Source> = BTreeMap::new();
    for (profile, rule) in rules {
        let (path, name) = (real_path(root, profile)?, &profile.place.file);
        let old = match files.remove(&path) {
            Some(edited) => edited,
            None => Source::read(&path, name)?,
        };
        files.insert(path, with_rule(&old, name, rule)?);
    }
    for (path, source) in files {
        lock.write(&path, source.text())?;
    }
    Ok(())
}

fn with_rule(old: &Source, name: &str, rule: &NewRule<'_>) -> Result<Source> {
    let text = old.text();
    let uses_crlf = text.contains("\r\n");
    let in_same_style = |added: String| {
        if uses_crlf {
            added.replace('\n', "\r\n")
        } else {
            added
        }
    };
    let table = in_same_style(format!("{}{rule}\n", gap_after(text)));
    let appended = Source::new(name, format!("{text}{table}"));
    if check_syntax(&appended).is_ok() {
        return Ok(appended);
    }

    // TOML does not let `[[tolerance]]` follow `tolerance = [...]`, so the rule goes inside that.
    let (last_item_end, closing_bracket) = old.parse(|top| {
        let list = top.require("tolerance")?;
        let ends = list.list(|item| Ok(item.span().end))?;
        Ok((ends.last().copied(), list.span().end - 1))
    })?;
    let (before, after) = text.split_at(closing_bracket);
    let line_break = if before.ends_with('\n') { "" } else { "\n" };
    let item = in_same_style(format!("{line_break}    {},\n", rule.inline()));
    let mut inserted = format!("{before}{item}{after}");
    let lacks_comma = check_syntax(&Source::new(name, inserted.clone())).is_err();
    if let Some(end) = last_item_end.filter(|_| lacks_comma) {
        inserted.insert(end, ',');
    }
    let inserted = Source::new(name, inserted);
    check_syntax(&inserted)?;
    Ok(inserted)
}

fn check_syntax(source: &Source) -> Result<()> {
    source.parse(|_| Ok(()))
}
