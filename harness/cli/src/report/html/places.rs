//! The tab that shows what `locate` has found.

use driftcheck_core::wording::count;
use driftcheck_engine::locate::command;
use driftcheck_engine::results::LastPlaces;
use itertools::Itertools;

use super::page::{Page, copyable, escape};
use crate::report::{Report, located};

/// `None` if nothing has been located.
pub fn page(report: &Report<'_>) -> Option<Page> {
    let all = &report.results.places;
    let fresh = all.iter().filter(|last| last.change.is_none());
    let places = fresh.filter_map(|last| last.located.places.iter().find(|place| place.confirmed));
    let headline = match places
        .map(|place| located::whereabouts(&place.code))
        .unique()
        .exactly_one()
    {
        Ok(place) => format!("The sides part at {place}"),
        Err(places) => format!("{} confirmed", count(places.count(), "place")),
    };
    let cards = String::from_iter(all.iter().map(card));
    (!all.is_empty()).then(|| Page {
        title: "Places".to_string(),
        html: format!(
            r#"<h1>{}</h1><p class="dim">A place is confirmed by changing what an instruction does there, and seeing the outputs agree.</p>{cards}"#,
            escape(&headline)
        ),
        headline,
        has_failure: false,
    })
}

fn card(LastPlaces { located, change }: &LastPlaces) -> String {
    let (class, status) = match change {
        Some(_) => ("stale", "stale"),
        None if located.differing == 0 => ("exact", "agrees"),
        None if located.places.iter().any(|place| place.confirmed) => ("tolerated", "confirmed"),
        None => ("unsupported", "not confirmed"),
    };
    let section = |(label, lines): located::Section| {
        let text = lines.iter().map(|line| escape(line)).join("\n");
        match label {
            _ if lines.is_empty() => String::new(),
            "shown" | "remedy" => format!("<h3>{label}</h3><p>{text}</p>"),
            _ => format!("<h3>{label}</h3><pre>{text}</pre>"),
        }
    };
    let body = match change {
        Some(what) => format!(
            "<p>Its result is not shown, because {} has changed since it ran.</p>",
            escape(what)
        ),
        None => located::sections(located)
            .into_iter()
            .map(section)
            .collect(),
    };
    format!(
        r#"<article class="card"><div class="row"><span class="badge {class}">{status}</span><h2>{}</h2></div>{body}{}</article>"#,
        escape(&located::heading(located)),
        copyable(
            &command(
                &located.case,
                located
                    .sides
                    .each_ref()
                    .map(|side| (&*side.profile, &*side.kernel))
            )
            .to_string()
        )
    )
}
