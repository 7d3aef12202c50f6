//! A built-in case file, cut down to the cases of the types that a kernel takes.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::document::{Node, Source};
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, read_cases};
use itertools::Itertools;

use super::templates::File;

/// A part of a text, and what takes its place.
type Edit = (Range<usize>, String);

fn has_only(case: &Case, types: &[DType]) -> bool {
    let inputs = case.inputs.iter().map(|input| input.dtype());
    let mut used = inputs.chain(case.outputs.iter().map(|output| output.dtype));
    used.all(|dtype| types.contains(&dtype))
}

/// What a variant's name, such as `floats/dtype=f32/n=3`, gives for `key`.
fn label<'a>(case: &'a Case, key: &str) -> Option<&'a str> {
    let mut parts = case.name.split('/');
    parts.find_map(|part| part.strip_prefix(key)?.strip_prefix('='))
}

/// The edits to `text` that leave only the `is_wanted` ones among one key's values, which have these `labels`.
fn edits(
    text: &str,
    values: Node<'_>,
    labels: &[&str],
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Edit>> {
    let spelled = |value: Node<'_>| &text[value.span()];
    if let Ok(items) = values.items() {
        let kept = items.zip(labels).filter(|(_, label)| is_wanted(label));
        let list = kept.map(|(item, _)| spelled(item)).join(", ");
        return Ok(vec![(values.span(), format!("[{list}]"))]);
    }
    let (kept, dropped): (Vec<_>, Vec<_>) = values
        .entries()?
        .into_iter()
        .partition(|entry| is_wanted(entry.key()));
    if spelled(values).starts_with('{') {
        let mut entries = kept
            .iter()
            .map(|&entry| format!("{} = {}", entry.key(), spelled(entry)));
        return Ok(vec![(
            values.span(),
            format!("{{ {} }}", entries.join(", ")),
        )]);
    }
    // Each label has a line of its own.
    let line =
        |entry: &Node<'_>| text[..entry.span().start].rfind('\n').unwrap_or(0)..entry.span().end;
    Ok(dropped
        .iter()
        .map(|entry| (line(entry), String::new()))
        .collect())
}

/// The text of one `[[case]]`, with only the values of its `vary` that a wanted variant has.
fn narrowed_case(source: &Source, types: &[DType]) -> Result<Option<String>> {
    let variants = read_cases(source, "", Path::new("."), &|_| true)?;
    let wanted = variants
        .iter()
        .filter(|case| has_only(case, types))
        .collect_vec();
    let mut text = source.text().to_string();
    if wanted.is_empty() {
        return Ok(None);
    }
    let mut changes = source.parse(|top| {
        let mut changes = Vec::new();
        for vary in top
            .require("case")?
            .items()?
            .filter_map(|case| case.get("vary"))
        {
            for values in vary.entries()? {
                let key = values.key();
                let labels = variants
                    .iter()
                    .filter_map(|case| label(case, key))
                    .unique()
                    .collect_vec();
                let is_wanted = |own: &str| wanted.iter().any(|case| label(case, key) == Some(own));
                if !labels.iter().all(|own| is_wanted(own)) {
                    changes.extend(edits(&text, values, &labels, is_wanted)?);
                }
            }
        }
        Ok(changes)
    })?;
    changes.sort_by_key(|(span, _)| Reverse(span.start));
    for (span, replacement) in changes {
        text.replace_range(span, &replacement);
    }
    Ok(Some(text))
}

/// `None` if no case has only these types in its inputs and outputs.
pub fn narrowed(file: &File, types: &[DType]) -> Result<Option<File>> {
    const HEADING: &str = "[[case]]\n";
    let mut pieces = file.text.split(HEADING);
    let preamble = pieces.next().unwrap_or_default();
    let mut cases = String::new();
    for piece in pieces {
        let source = Source::new(&file.path, format!("{HEADING}{piece}"));
        cases.extend(narrowed_case(&source, types)?);
    }
    let text = format!("{preamble}{}\n", cases.trim_end());
    Ok((!cases.is_empty()).then(|| File::new(&file.path, text)))
}

#[cfg(test)]
mod tests {
    use super::super::cases::chosen;
    use super::*;

    fn ids(files: &[File], keep: impl Fn(&Case) -> bool) -> Vec<String> {
        let read = |file: &File| {
            let source = Source::new(&file.path, file.text.clone());
            read_cases(&source, file.case_stem().unwrap(), Path::new("."), &|_| {
                true
            })
            .unwrap()
        };
        let cases = files.iter().flat_map(read);
        cases.filter(keep).map(|case| case.id).collect()
    }

    #[test]
    fn exactly_the_cases_of_those_types_are_left_in_every_file() {
        let all = ["all".to_string()];
        let whole = chosen(&all, &[]).unwrap();
        for types in [&[DType::F32][..], &[DType::F32, DType::I8, DType::I32]] {
            let expected = ids(&whole, |case| has_only(case, types));
            assert!(expected.len() > 500);
            assert_eq!(ids(&chosen(&all, types).unwrap(), |_| true), expected);
        }
    }

    #[test]
    fn an_op_that_has_no_such_case_is_refused() {
        let refusal = chosen(&["quantize".to_string()], &[DType::F32])
            .err()
            .unwrap();
        assert!(
            refusal
                .to_string()
                .contains("no built-in case of quantize has only f32")
        );
    }
}
