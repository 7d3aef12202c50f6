//! A finding, in words.

use driftcheck_cause::{
    Axis, Certainty, Dependence, Distortion, Element, Finding, Region, Shown, Span,
};
use driftcheck_core::wording::{count, with_commas};
use itertools::Itertools;

/// One or two sentences, which can stand alone.
pub fn in_words(finding: &Finding) -> String {
    let sentence = match &finding.shown {
        Shown::Symptom(symptom) => symptom.to_string(),
        Shown::Law(law) => law.to_string(),
        Shown::Dependence(dependence) => dependence_in_words(dependence),
        Shown::Place(regions) => format!(
            "Its errors lie only {}.",
            regions.iter().map(region_in_words).join(", and only ")
        ),
        Shown::Distortion(distortion) => distortion_in_words(*distortion),
    };
    match (&finding.case, finding.certainty) {
        (Some(case), _) => format!("{sentence} See {case}."),
        (None, Certainty::Confirmed) => format!("{sentence} New inputs confirmed that."),
        (None, _) => format!("{sentence} That fits these cases."),
    }
}

pub fn lines(findings: &[Finding]) -> Vec<String> {
    findings
        .iter()
        .map(|finding| format!("finding: {}", in_words(finding)))
        .collect()
}

fn element_in_words(element: &Element) -> String {
    match element.position[..] {
        [] => element.tensor.clone(),
        _ => format!("{}{:?}", element.tensor, element.position),
    }
}

fn dependence_in_words(dependence: &Dependence) -> String {
    let reads = |output, input| {
        format!(
            "{} changes with {}, which it should not read.",
            element_in_words(output),
            element_in_words(input)
        )
    };
    match dependence {
        Dependence::Reads { output, input } => reads(output, input),
        Dependence::Misreads {
            output,
            input,
            offset,
            region,
        } => {
            let place = region
                .as_ref()
                .map_or("for every wrong output".to_string(), region_in_words);
            let distance = count(with_commas(offset.unsigned_abs() as u64), "place");
            let direction = if *offset < 0 { "early" } else { "late" };
            let misread = format!(
                "{place}, {} is read {distance} too {direction}",
                input.tensor
            );
            format!(
                "{}{}: {}",
                misread[..1].to_uppercase(),
                &misread[1..],
                reads(output, input)
            )
        }
        Dependence::Ignores { output, input } => {
            format!(
                "{} does not change with {}, which it should read.",
                element_in_words(output),
                element_in_words(input)
            )
        }
    }
}

fn distortion_in_words(Distortion { factor, offset }: Distortion) -> String {
    let mut sentence = "Its results are about the right ones".to_string();
    if factor != 1.0 {
        sentence += &format!(" times {}", factor as f32);
    }
    if offset != 0.0 {
        let sign = if offset < 0.0 { "minus" } else { "plus" };
        sentence += &format!(" {sign} {}", offset.abs() as f32);
    }
    sentence + "."
}

fn region_in_words(region: &Region) -> String {
    match region {
        Region::Along { axis, span } => along_in_words(*axis, *span),
        Region::Border => "at the border, where the window overlaps the padding".into(),
        Region::Size { name, span } => size_in_words(name, *span),
        Region::Setting { name, word } => format!("where {name} is {word}"),
        Region::InputIsNegative(true) => "where the input is negative".into(),
        Region::InputIsNegative(false) => "where the input is not negative".into(),
        Region::MagnitudeFrom(least) => format!("where the input's magnitude is at least {least}"),
        Region::MagnitudeBelow(end) => format!("where the input's magnitude is below {end}"),
    }
}

fn along_in_words(axis: Axis, span: Span) -> String {
    let (noun, of_what) = match axis {
        Axis::Element => ("element", String::new()),
        Axis::Column => ("column", String::new()),
        Axis::Row => ("row", String::new()),
        Axis::Numbered(number) => ("position", format!(" along axis {number}")),
    };
    let place = match span {
        Span::Last => format!("in the last {noun}"),
        Span::Tail(width) => format!("in the {noun}s after the last whole run of {width}"),
        Span::Body(width) => format!("in whole runs of {width} {noun}s"),
        Span::From(first) => format!("from {noun} {} on", with_commas(first as u64)),
        Span::Below(1) => format!("in the first {noun}"),
        Span::Below(end) => format!("in the first {} {noun}s", with_commas(end as u64)),
        Span::Residue { of, is } => {
            format!("in {noun}s {is}, {}, {} and so on", is + of, is + 2 * of)
        }
        Span::NoMultipleOf(width) => format!("in {noun}s that are no multiple of {width}"),
    };
    place + &of_what
}

fn size_in_words(name: &str, span: Span) -> String {
    let subject = match name {
        "rows" | "columns" | "products" | "blocks" => format!("the number of {name}"),
        _ => format!("the {name}"),
    };
    let test = match span {
        Span::From(least) => format!("at least {}", with_commas(least as u64)),
        Span::Below(end) => format!("below {}", with_commas(end as u64)),
        Span::Residue { of, is: 0 } => format!("a multiple of {of}"),
        Span::Residue { of, is } => format!("{is} modulo {of}"),
        Span::NoMultipleOf(width) => format!("no multiple of {width}"),
        Span::Last | Span::Tail(_) | Span::Body(_) => {
            unreachable!("a size has no length to lie in")
        }
    };
    format!("where {subject} is {test}")
}
