//! How other commands lead to `locate`, and show what it found.

use crate::remedies::{LOCATE, MAKE, project};
use crate::support::{Folder, assert_has};

/// Its golden is what `plain` gives, and `tuned` has `rules`.
fn failing_suite(rules: &str) -> Folder {
    let suite = project(MAKE, "-mfma");
    suite.edit(
        "cases/each.toml",
        "inputs.x",
        "golden_from = { profile = 'plain', kernel = 'mine' }\ninputs.x",
    );
    suite.write(
        "arch-configs/tuned.toml",
        suite.read("arch-configs/tuned.toml") + rules,
    );
    suite.driftcheck(0, &["bless"]);
    suite
}

#[test]
fn a_difference_with_no_cause_leads_to_locate() {
    let suite = failing_suite("");
    let command = format!("driftcheck {}", LOCATE.join(" "));
    assert_has(&suite.driftcheck(1, &["run"]).stdout, &command);
    assert_has(&suite.driftcheck(0, &["explain"]).stdout, &command);
}

#[test]
fn a_failed_same_as_leads_to_locate_though_its_peer_has_not_run() {
    let suite = failing_suite(
        "[[tolerance]]\nsame_as = { profile = 'plain' }\nreason = 'They must agree.'\n",
    );
    assert_has(
        &suite.driftcheck(1, &["run", "--profile", "tuned"]).stdout,
        &format!("driftcheck {}", LOCATE.join(" ")),
    );
}

#[test]
fn the_html_report_shows_the_line_as_text_until_the_source_changes() {
    let suite = project(MAKE, "-mfma");
    suite.edit("blend.c", "0.3f;", "0.3f; // <b>bold</b>");
    suite.driftcheck(0, &[&LOCATE[..], &["--no-remedies"]].concat());
    suite.driftcheck(0, &["report", "--html", "report.html"]);
    assert_has(
        &suite.read("report.html"),
        "blend.c:2   return x * 1.7f + 0.3f; // &lt;b&gt;bold&lt;/b&gt;",
    );

    suite.edit("blend.c", "1.7f", "1.9f");
    suite.driftcheck(0, &["report", "--html", "report.html"]);
    assert_has(
        &suite.read("report.html"),
        "not shown, because blend.c has changed",
    );
}
