//! Adding, replacing and removing rules in a profile's file, and changing nothing else in it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use driftcheck::internals::document::{Node, Source};
use driftcheck::internals::error::Result;
use driftcheck::internals::files::{Lock, io_error};
use driftcheck::internals::suite::{Profile, Rule, Suite};

use crate::new_rule::NewRule;
use crate::save::gap_after;

/// Whether a symbolic link gives another profile the same file.
pub fn shares_its_file(suite: &Suite, profile: &Profile) -> bool {
    let file_of = |profile| real_path(&suite.root, profile).ok();
    let own = file_of(profile);
    let mut others = suite
        .profiles
        .iter()
        .filter(|other| other.name != profile.name);
    others.any(|other| file_of(other) == own)
}

fn real_path(root: &Path, profile: &Profile) -> Result<PathBuf> {
    let path = root.join(&profile.place.file);
    path.canonicalize().map_err(io_error(&path))
}

/// With only `new` it adds a rule at the end, with only `old` it removes one, and with both it puts
/// one in the other's place.
pub struct Edit<'a> {
    pub profile: &'a Profile,
    pub old: Option<&'a Rule>,
    pub new: Option<NewRule<'a>>,
}

/// No file is written until the new text of every one is ready.
pub fn edit_profiles(root: &Path, mut edits: Vec<Edit<'_>>) -> Result<()> {
    let lock = Lock::folder(&root.join("arch-configs"))?;
    // Going backward through a file leaves the rules that are still to be edited where they were.
    edits.sort_by_key(|edit| std::cmp::Reverse(edit.old.map(|old| old.key().1)));
    let mut files: BTreeMap<PathBuf, Source> = BTreeMap::new();
    for Edit { profile, old, new } in &edits {
        let (path, name) = (real_path(root, profile)?, &profile.place.file);
        let source = match files.remove(&path) {
            Some(edited) => edited,
            None => Source::read(&path, name)?,
        };
        let edited = match (old, new) {
            (Some(old), new) => with_replacement(&source, name, old, new.as_ref())?,
            (None, Some(new)) => with_rule(&source, name, new)?,
            (None, None) => source,
        };
        files.insert(path, edited);
    }
    for (path, source) in files {
        lock.write(&path, source.text())?;
    }
    Ok(())
}

fn in_style_of(text: &str, added: String) -> String {
    if text.contains("\r\n") {
        added.replace('\n', "\r\n")
    } else {
        added
    }
}

/// Comments around the old rule stay, since they are the user's.
fn with_replacement(
    source: &Source,
    name: &str,
    old: &Rule,
    new: Option<&NewRule<'_>>,
) -> Result<Source> {
    let text = source.text();
    let mut span = span_of(source, old)?;
    let is_inline = text[span.clone()].starts_with('{');
    let mut edited = text.to_string();
    let rest = &text[span.end..];
    let replacement = match new {
        Some(new) if is_inline => new.inline(),
        Some(new) => new.to_string(),
        None if is_inline => {
            if let Some(comma) = comma_in(rest) {
                edited.remove(span.end + comma);
            }
            String::new()
        }
        None => {
            span.end += rest.len() - rest.trim_start().len();
            String::new()
        }
    };
    edited.replace_range(span, &in_style_of(text, replacement));
    let edited = Source::new(name, edited);
    check_syntax(&edited)?;
    Ok(edited)
}

/// Where in `rest` the comma is that ends an item of a list, if it has one.
fn comma_in(rest: &str) -> Option<usize> {
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        let code = line.split('#').next().unwrap_or_default();
        match code.trim_start().chars().next() {
            Some(',') => return Some(offset + code.len() - code.trim_start().len()),
            Some(_) => break,
            None => offset += line.len(),
        }
    }
    None
}

/// From the rule's header or opening brace to the end of its last value.
fn span_of(source: &Source, rule: &Rule) -> Result<Range<usize>> {
    fn end_of(node: Node<'_>) -> usize {
        let children = node.entries().unwrap_or_default();
        children
            .into_iter()
            .map(end_of)
            .fold(node.span().end, usize::max)
    }
    let (_, offset) = rule.key();
    let found = source.parse(|top| {
        let is_it = |table: Node<'_>| {
            let reason = table.require("reason")?.sentence()?;
            Ok((table.offset() == offset && reason == rule.reason).then(|| offset..end_of(table)))
        };
        top.sections("tolerance", is_it)
    })?;
    let changed = || {
        rule.place
            .error("this file has changed since it was read; run the command again")
    };
    found.into_iter().flatten().next().ok_or_else(changed)
}

fn with_rule(old: &Source, name: &str, rule: &NewRule<'_>) -> Result<Source> {
    let text = old.text();
    let in_same_style = |added| in_style_of(text, added);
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
