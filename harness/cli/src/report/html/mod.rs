//! One self-contained page. The trials go in as compressed JSON, which the scripts draw.

mod binades;
mod comparison;
mod data;
pub mod page;
pub mod places;
pub mod sweeps;
mod trace_plot;
pub mod traces;
mod values;

use base64::prelude::{BASE64_STANDARD, Engine};
use include_dir::{Dir, include_dir};
use serde_json::{Map, Value, json};

pub use self::page::Page;
use self::values::Values;
use super::shared::{Report, visible};

static SCRIPTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/report/html/scripts");
const STYLES: &str = concat!(
    include_str!("styles/theme.css"),
    include_str!("styles/content.css"),
    include_str!("styles/summary.css"),
    include_str!("styles/trials.css"),
);
/// Higher levels take far longer, and save little.
const COMPRESSION_LEVEL: u8 = 3;

/// `whole_cases` are the ids of the cases whose values are kept however large they are.
pub fn render(report: &Report<'_>, pages: &[Page], whole_cases: &[String]) -> String {
    let values = Values::of(report, whole_cases);
    let mut data = data::of(report, &values);
    make_visible(&mut data);
    let script = |chunk| {
        let chunk = compressed(chunk);
        format!("<script class=\"values\" type=\"application/octet-stream\">{chunk}</script>\n")
    };
    format!(
        include_str!("index.html"),
        verdict = page::escape(&report.verdict()),
        styles = STYLES,
        pages = String::from_iter(pages.iter().map(Page::section)),
        data = compressed(data.to_string().as_bytes()),
        values = String::from_iter(values.chunks().map(script)),
        import_map = import_map(),
    )
}

fn make_visible(value: &mut Value) {
    match value {
        Value::String(text) => *text = visible(text),
        Value::Array(items) => items.iter_mut().for_each(make_visible),
        Value::Object(entries) => entries.values_mut().for_each(make_visible),
        _ => {}
    }
}

/// In base64, which also leaves nothing that could end a script element.
fn compressed(bytes: &[u8]) -> String {
    let deflated = miniz_oxide::deflate::compress_to_vec_zlib(bytes, COMPRESSION_LEVEL);
    BASE64_STANDARD.encode(deflated)
}

/// Lets the scripts import each other as `page/NAME.js`, with no bundler and no other file.
fn import_map() -> Value {
    let mut imports = Map::new();
    for file in SCRIPTS.files() {
        if file
            .path()
            .extension()
            .is_some_and(|extension| extension == "js")
        {
            let source = BASE64_STANDARD.encode(file.contents());
            imports.insert(
                format!("page/{}", file.path().display()),
                format!("data:text/javascript;base64,{source}").into(),
            );
        }
    }
    json!({ "imports": imports })
}
