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

/// A suite from `init` with the built-in cases of `op`. `body` is that of its kernel.
fn suite_of(op: &str, body: &str) -> Folder {
    let suite = Folder::empty();
    suite.driftcheck(
        0,
        &["init", "--lang", "c", "--profile", "x86_64", "--cases", op],
    );
    let main = format!(
        "dc_driver *driver = dc_open(); dc_offer(driver, \"mine\", \"{op}\", kernel); return dc_serve(driver);"
    );
    suite.write("driver.c", format!("#include \"driftcheck.h\"\nstatic void kernel(dc_call *call) {{ {body} }}\nint main(void) {{ {main} }}"));
    suite
}

#[test]
fn the_division_of_fast_math_is_explained_on_every_input() {
    let suite = suite_of(
        "divide",
        r#"const float *restrict a = dc_input_f32(call, "a"), *restrict b = dc_input_f32(call, "b");
        float *restrict y = dc_output_f32(call, "y");
        for (size_t i = 0, count = dc_input(call, "a")->count; i < count; i++) y[i] = a[i] / b[i];"#,
    );
    suite.write(
        "arch-configs/fast.toml",
        "extends = 'x86_64'\nenv = { CFLAGS = '-O3 -ffast-math' }",
    );
    let text = suite
        .driftcheck(1, &["run", "divide::", "--profile", "fast"])
        .stdout;
    assert_has(&text, "x86's estimate");
    assert_has(&text, "flush_subnormals");
    assert!(!text.contains("unexplained"), "{text}");
}

#[test]
fn a_failed_same_as_tells_each_sides_cause() {
    let suite = suite_of(
        "dot",
        r#"const float *a = dc_input_f32(call, "a"), *b = dc_input_f32(call, "b");
        float sum = 0;
        for (size_t i = 0; i < dc_input(call, "a")->count; i++) sum += a[i] * b[i];
        *dc_output_f32(call, "y") = sum;"#,
    );
    let rule = "[[tolerance]]\nsame_as = { profile = 'x86_64' }\nunsupported = true\nreason = 'They must agree.'";
    let flags = "env = { CFLAGS = '-O2 -mfma -ffp-contract=fast' }";
    suite.write(
        "arch-configs/tuned.toml",
        format!("extends = 'x86_64'\n{flags}\n{rule}"),
    );
    let text = suite
        .driftcheck(1, &["run", "dot::", "--profile", "tuned"])
        .stdout;
    let about = |profile: &str| {
        text.lines()
            .find(|line| line.contains(&format!("On {profile}, mine ")))
            .expect(&text)
    };
    assert_has(about("tuned"), "a multiply and an add once");
    assert_has(about("x86_64"), "a running sum in f32");
    assert!(!about("x86_64").contains("a multiply and an add once"));
}

/// Every later version must still read it.
#[test]
fn places_of_format_1_open() {
    let suite = project(MAKE, "-mfma");
    suite.write(
        "target/driftcheck/places/old.places.json",
        include_str!("format-1.places.json"),
    );
    suite.driftcheck(0, &["report", "--html", "report.html"]);
    assert_has(
        &suite.read("report.html"),
        "mine each::random: plain against tuned",
    );
}
