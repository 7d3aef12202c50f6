//! Reading a case file. Every case is checked, and sized against the limits, before any tensor is
//! made.

use std::collections::HashSet;
use std::path::Path;

use driftcheck_core::max_size::{CASES_PER_FILE, FILE_ELEMENTS};

use super::case::Case;
use super::case_table::{CaseTable, KEYS};
use super::part::Part;
use super::variants::{self, Variant};
use crate::document::{Node, Source};
use crate::error::{Result, all};
use crate::mistakes::refuse;

/// A `[[case]]` table, and the variants that it stands for.
type Expanded<'a> = (Node<'a>, Vec<Variant<'a>>);

/// The cases in `source` whose ids are `wanted`. `folder` is where their `.npy` files are looked
/// for.
pub fn read_cases(
    source: &Source,
    stem: &str,
    folder: &Path,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Case>> {
    read_cases_within(source, stem, folder, None, wanted)
}

/// Like [`read_cases`], but `wanted` may not be asked about variants outside `part`.
pub(super) fn read_cases_within(
    source: &Source,
    stem: &str,
    folder: &Path,
    part: Option<&Part>,
    wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Case>> {
    source.parse(|top| {
        if stem.contains("::") {
            return Err(top.error("a case file's path cannot contain `::`"));
        }
        let expanded = expand(top, part)?;
        let mut nodes = Vec::new();
        let mut names = Vec::new();
        for (table, variants) in &expanded {
            for Variant { name, bindings } in variants {
                if wanted(&format!("{stem}::{name}")) {
                    nodes.push(table.with(bindings));
                    names.push(name);
                }
            }
        }
        let tables = read_within_limit(&nodes, folder)?.into_iter();
        all(tables
            .zip(names)
            .map(|(table, name)| table.fill(stem, name)))
    })
}

/// The names of the cases in `source`, without reading any of them.
pub fn case_names(source: &Source) -> Result<HashSet<String>> {
    source.parse(|top| {
        let variants = expand(top, None)?
            .into_iter()
            .flat_map(|(_, variants)| variants);
        Ok(variants.map(|variant| variant.name).collect())
    })
}

/// Expands each table of the file, and checks that no name comes twice.
fn expand<'a>(top: Node<'a>, part: Option<&Part>) -> Result<Vec<Expanded<'a>>> {
    let mut count = 0;
    let expanded = top.table(&["case"])?.sections("case", |table| {
        if count > CASES_PER_FILE {
            return Ok((table, Vec::new()));
        }
        let variants = variants::expand(table.table(&KEYS)?, part)?;
        count += variants.len();
        Ok((table, variants))
    })?;
    if count > CASES_PER_FILE {
        return Err(top.error(format!(
            "this file expands to more than the limit of {CASES_PER_FILE} cases"
        )));
    }

    let mut names = HashSet::new();
    let mut duplicates = Vec::new();
    for (table, variants) in &expanded {
        for Variant { name, .. } in variants {
            if !names.insert(name) {
                let cause = format!("duplicate case name `{name}`");
                duplicates.push(table.require("name")?.error(cause));
            }
        }
    }
    refuse(duplicates)?;
    Ok(expanded)
}

/// The elements of a file's cases so far.
#[derive(Default)]
struct ElementCount(u64);

impl ElementCount {
    fn add(&mut self, case: Node<'_>, elements: u64) -> Result<()> {
        self.0 += elements;
        if self.0 > FILE_ELEMENTS {
            return Err(case.error(format!(
                "this file's cases hold more than the limit of {FILE_ELEMENTS} elements"
            )));
        }
        Ok(())
    }
}

fn read_within_limit<'a>(nodes: &[Node<'a>], folder: &Path) -> Result<Vec<CaseTable<'a>>> {
    // Each variant gets its own copy of its table's scales, so a small file can take gigabytes just
    // to check. Their shapes alone show most files that are too large.
    let mut at_least = ElementCount::default();
    for &node in nodes.iter().filter(|node| node.get("vary").is_some()) {
        at_least.add(node, CaseTable::least_element_count(node, folder))?;
    }

    let mut exact = ElementCount::default();
    let mut tables = Vec::new();
    for &node in nodes {
        let table = CaseTable::read(node, folder);
        if let Ok(table) = &table {
            exact.add(node, table.outline.element_count())?;
        }
        tables.push(table);
    }
    all(tables)
}
