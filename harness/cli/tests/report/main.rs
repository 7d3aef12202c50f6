//! `driftcheck report`. What the HTML page does in a browser is tested in `tests/browser`.

#[path = "../support/mod.rs"]
mod support;
mod sweeps;

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::inflate::decompress_to_vec_zlib;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use quick_xml::events::Event as Xml;
use serde_json::{Value, json};
use support::drifting::{self, MARKUP, case};
use support::{Folder, assert_has};

const ALL: [&str; 7] = [
    "report",
    "--html",
    "out/r.html",
    "--junit",
    "out/r.xml",
    "--markdown",
    "out/r.md",
];

/// The attributes of each element called `name`.
fn elements(xml: &str, name: &str) -> Vec<HashMap<String, String>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut found = Vec::new();
    let text = |bytes: &[u8]| {
        quick_xml::escape::unescape(str::from_utf8(bytes).unwrap())
            .unwrap()
            .into_owned()
    };
    loop {
        match reader.read_event().unwrap() {
            Xml::Start(tag) | Xml::Empty(tag) if tag.name().as_ref() == name.as_bytes() => {
                let attributes = tag.attributes().map(Result::unwrap);
                found.push(
                    attributes
                        .map(|pair| (text(pair.key.as_ref()), text(&pair.value)))
                        .collect(),
                );
            }
            Xml::Eof => return found,
            _ => {}
        }
    }
}

/// Each table row as rendered, which must be with no markup but code.
fn code_blocks(markdown: &str) -> Vec<String> {
    let events: Vec<Event<'_>> = TextMergeStream::new(Parser::new(markdown)).collect();
    let blocks = events.windows(2).filter_map(|pair| match pair {
        [Event::Start(Tag::CodeBlock(_)), Event::Text(text)] => Some(text.to_string()),
        _ => None,
    });
    blocks.collect()
}

fn table_rows(markdown: &str) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    let mut row = Vec::new();
    let mut cell = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(_) => cell.clear(),
            Event::Text(text) | Event::Code(text) => cell += &text,
            Event::InlineHtml(tag) | Event::Html(tag) => {
                assert!(["<code>", "</code>"].contains(&&*tag), "{tag}")
            }
            Event::End(TagEnd::TableCell) => row.push(cell.clone()),
            Event::End(TagEnd::TableRow | TagEnd::TableHead) => rows.push(std::mem::take(&mut row)),
            _ => {}
        }
    }
    rows
}

/// The JSON that the page's scripts draw.
fn page_data(page: &str) -> Value {
    let (_, script) = page.split_once("<script id=\"data\"").unwrap();
    let encoded = script.split(['>', '<']).nth(1).unwrap();
    let compressed = BASE64_STANDARD.decode(encoded).unwrap();
    serde_json::from_slice(&decompress_to_vec_zlib(&compressed).unwrap()).unwrap()
}

fn passing() -> Folder {
    let cases = ["allowed", "allowed too"]
        .map(|name| case(name, "dtype = 'i8', scale = 1", "data = [0.75]"));
    let suite = drifting::suite(&cases.concat(), &["trunc"]);
    suite.driftcheck(0, &["run"]);
    suite
}

fn assert_all_have(suite: &Folder, part: &str) {
    assert_has(&page_data(&suite.read("out/r.html")).to_string(), part);
    for file in ["out/r.xml", "out/r.md"] {
        assert_has(&suite.read(file).replace("&#96;", "`"), part);
    }
}

#[test]
fn junit_counts_each_kind_of_fault_and_keeps_names() {
    let suite = drifting::mixed();
    suite.driftcheck(0, &["report", "--junit", "r.xml"]);
    let xml = suite.read("r.xml");
    let totals = &elements(&xml, "testsuites")[0];
    assert_eq!(
        ["tests", "failures", "errors"].map(|key| &totals[key]),
        ["12", "3", "2"]
    );
    assert!(
        !totals.contains_key("skipped"),
        "JUnit's schema has no such attribute"
    );
    assert_eq!(elements(&xml, "testsuite")[0]["skipped"], "1");
    assert_eq!(
        ["testcase", "failure", "error", "skipped"].map(|name| elements(&xml, name).len()),
        [12, 3, 2, 2]
    );
    assert_eq!(
        Vec::from_iter(
            elements(&xml, "testsuite")
                .iter()
                .map(|suite| &suite["failures"])
        ),
        ["1", "2"]
    );
    assert!(
        elements(&xml, "testcase")
            .iter()
            .any(|test| test["name"] == format!("q::{MARKUP}::mine"))
    );
    assert!(
        elements(&xml, "property")
            .iter()
            .any(|property| property["name"] == "mine.compiler")
    );
    assert_has(
        &xml,
        "driftcheck run --exact q::error::mine --profile trunc",
    );
    assert_has(&xml, "cause   It rounds toward zero");
}

#[test]
fn markdown_lists_totals_failures_and_causes_as_text() {
    let suite = drifting::mixed();
    suite.driftcheck(0, &["report", "--markdown", "r.md"]);
    let markdown = suite.read("r.md");
    assert!(
        markdown.starts_with("## driftcheck: 5 of 10 trials failed; 2 more declined\n"),
        "{markdown}"
    );
    let rows = table_rows(&markdown);
    assert_eq!(
        rows[0],
        [
            "profile",
            "exact",
            "tolerated",
            "unsupported",
            "failed",
            "crashed"
        ]
    );
    assert_eq!(rows[2], ["trunc", "1", "1", "1", "2", "1"]);
    let blocks = code_blocks(&markdown);
    let truncation = blocks
        .iter()
        .find(|block| block.contains("rounds toward zero"));
    assert_has(truncation.unwrap(), &format!("q::{MARKUP} ["));
    assert!(blocks.iter().any(|block| block.starts_with("CRASH")));
    assert_has(&rows.last().unwrap()[4], "[\"truncate\"] reproduces");
}

#[test]
fn markdown_leaves_no_address_for_github_to_link() {
    let name = "<a@example.com> | mailto:b@example.com";
    let cases = case(name, "dtype = 'i8', scale = 1", "data = [0.75]");
    let suite = drifting::suite(&cases, &["trunc"]);
    suite.driftcheck(1, &["run"]);
    suite.driftcheck(0, &["report", "--markdown", "r.md"]);
    let markdown = suite.read("r.md");
    let blocks = code_blocks(&markdown);
    // GitHub links any address that it finds within one run of plain text.
    let events = TextMergeStream::new(Parser::new_ext(&markdown, Options::ENABLE_TABLES));
    for event in events {
        if let Event::Text(text) = event {
            let is_code = blocks.contains(&text.to_string());
            assert!(is_code || !text.contains("@example"), "{text}");
        }
    }
    assert_has(&blocks[0], &format!("q::{name} ["));
}

#[test]
fn the_page_holds_each_trials_errors_and_no_markup_of_the_users() {
    let suite = drifting::mixed();
    suite.driftcheck(0, &["report", "--html", "r.html"]);
    let page = suite.read("r.html");
    assert!(!page.contains("<img") && !page.contains("src=\""));
    let data = page_data(&page);
    let lookup = |list: &str, at: &Value| &data[list][at.as_u64().unwrap() as usize];
    let mut tests = data["tests"].as_array().unwrap().iter();
    let test = tests.find(|test| test["name"] == "q::allowed::mine");
    let trial = &test.unwrap()["trials"][1];
    let output = lookup("comparisons", &trial["comparisons"][0]);
    assert_eq!(output["histogram"], json!([["-1", 2], ["+1", 1]]));
    assert_eq!(output["map"]["lines"], json!(["909", "009"]));
    assert_eq!(
        output["used"],
        json!([{ "setting": "steps = 4", "used": "1", "share": 0.25 }])
    );
    assert_eq!(
        output["worst"][1],
        json!(["[0, 0]", "0.75 (3f400000)", "1", "0", "0.75", "1.0", "0"])
    );
    let rule = lookup("rules", &trial["rules"][0]);
    assert_has(rule["reason"].as_str().unwrap(), MARKUP);
}

#[test]
fn a_behaves_as_rule_is_measured_from_its_own_result() {
    let suite = drifting::suite(
        &case("one", "dtype = 'i8', scale = 1", "data = [0.75, 1]"),
        &["trunc", "trunc2"],
    );
    let rule = "env = { TRUNCATE = '1' }\n[[tolerance]]\nbehaves_as = ['truncate']\nreason = 'It truncates.'";
    suite.edit("arch-configs/trunc.toml", "env = { TRUNCATE = '1' }", rule);
    suite.driftcheck(1, &["run"]);
    suite.driftcheck(0, &ALL);
    assert_has(
        &page_data(&suite.read("out/r.html")).to_string(),
        "Against what `behaves_as` gives, 0 of 2 elements differ",
    );
    assert_eq!(
        table_rows(&suite.read("out/r.md")).last().unwrap()[..4],
        ["quantize", "mine", "trunc, trunc2", "1 of 2"]
    );
}

#[test]
fn control_characters_are_spelled_out() {
    let suite = drifting::mixed();
    suite.driftcheck(0, &ALL);
    for file in ["out/r.html", "out/r.xml", "out/r.md"] {
        assert!(
            !suite
                .read(file)
                .contains(|c: char| c == '\u{ffff}' || (c.is_control() && c != '\n')),
            "{file}"
        );
    }
    assert_has(&suite.read("out/r.xml"), "\\u{1}\\u{ffff}");
}

#[test]
fn markdown_stays_small_whatever_fails() {
    let cases = case(
        &"|".repeat(3000),
        "dtype = 'i8', scale = 1",
        "data = [0.75, '$x']",
    );
    let suite = drifting::suite(
        &format!("{cases}vary.x = {:?}\n", Vec::from_iter(0..100)),
        &["trunc"],
    );
    let required: String = (0..300)
        .map(|number| format!("require.kernel{number} = 'abs'\n"))
        .collect();
    suite.write(
        "arch-configs/trunc.toml",
        suite.read("arch-configs/trunc.toml") + &required,
    );
    suite.driftcheck(1, &["run"]);
    suite.driftcheck(0, &["report", "--markdown", "r.md"]);
    let markdown = suite.read("r.md");
    assert!(markdown.len() < 60_000, "{}", markdown.len());
    let blocks = code_blocks(&markdown);
    assert_eq!(blocks.len(), 1);
    assert_has(&blocks[0], "100 of 100 trials");
    assert_has(&blocks[0], "a line that is too long");
    assert_has(&markdown, "more, which the HTML report shows");
}

#[test]
fn strict_fails_on_a_failed_trial_and_still_writes() {
    passing().driftcheck(0, &["report", "--strict", "--junit", "r.xml"]);
    let suite = drifting::mixed();
    assert_eq!(
        suite.json(1, &["report", "--strict", "--junit", "r.xml"])["failed"],
        5
    );
    assert!(suite.path("r.xml").is_file());
}

#[test]
fn partial_records_show_and_fail_strict() {
    let suite = passing();
    std::fs::remove_dir_all(suite.path("target")).unwrap();
    suite.driftcheck(0, &["run", "too"]);
    suite.driftcheck(0, &ALL);
    assert_all_have(&suite, "the records of trunc are partial: 1 trial not run");
    assert!(elements(&suite.read("out/r.xml"), "failure").is_empty());
    suite.driftcheck(1, &[&ALL[..], &["--strict"]].concat());
    assert_eq!(elements(&suite.read("out/r.xml"), "failure").len(), 2);
}

#[test]
fn a_missing_op_shows_and_fails_strict() {
    let suite = passing();
    suite.edit(
        "arch-configs/trunc.toml",
        "env",
        "require.mine = 'abs'\nenv",
    );
    suite.driftcheck(1, &[&ALL[..], &["--strict"]].concat());
    assert_all_have(&suite, "requires kernel `mine` to offer abs");
    assert_eq!(
        elements(&suite.read("out/r.xml"), "failure")[0]["type"],
        "missing_op"
    );
}

#[test]
fn bad_requests_exit_2() {
    let suite = passing();
    assert_has(&suite.driftcheck(2, &["report"]).stderr, "--html");
    assert_has(
        &suite
            .driftcheck(2, &["report", "--html", "r", "--junit", "r"])
            .stderr,
        "a file of its own",
    );
    assert_has(
        &suite.driftcheck(2, &["report", "--html", "cases"]).stderr,
        "cases:",
    );
    suite.write("arch-configs/third.toml", "extends = 'even'");
    assert_has(
        &suite.driftcheck(2, &ALL).stderr,
        "no records for profile third",
    );
    assert!(!suite.path("out").exists());
}
