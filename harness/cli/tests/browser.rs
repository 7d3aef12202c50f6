//! The HTML report in headless Chromium. `ci/browser` runs this; plain `cargo test` leaves it out.

mod support;

use serde_json::{Value, json};
use support::drifting::{self, MARKUP};
use support::{Folder, assert_has, exits};

/// What the scripts below use the page with.
const HANDS: &str = r##"
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.innerText);
const cases = () => texts("#matrix tbody td:first-child");
function filter(settings) {
  byId("filters").reset();
  for (const [id, value] of Object.entries(settings)) byId(id)[value === true ? "checked" : "value"] = value;
  byId("search").dispatchEvent(new Event("input", { bubbles: true }));
  return cases();
}
"##;

/// What `script` returns once the suite's page has loaded.
fn in_page(suite: &Folder, script: &str) -> Value {
    suite.driftcheck(0, &["report", "--html", "report.html"]);
    let probe = format!(
        "<script>{HANDS} let result; try {{ result = (() => {{ {script} }})(); }} catch (error) {{ result = `${{error}}`; }}
         document.documentElement.replaceChildren(`result=${{encodeURIComponent(JSON.stringify(result))}}`);</script>"
    );
    suite.write("probed.html", suite.read("report.html") + &probe);

    let mut chromium =
        suite.command(&std::env::var("CHROMIUM").unwrap_or_else(|_| "chromium".to_string()));
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--user-data-dir=profile",
        "--window-size=1400,900",
    ]);
    chromium.args([
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    // Chromium will not start as root with its sandbox on.
    chromium.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    let dom = exits(0, chromium.arg("--dump-dom").arg(suite.path("probed.html"))).stdout;
    let encoded = dom
        .split_once("result=")
        .unwrap()
        .1
        .split_once('<')
        .unwrap()
        .0;
    serde_json::from_str(
        &percent_encoding::percent_decode_str(encoded)
            .decode_utf8()
            .unwrap(),
    )
    .unwrap()
}

#[test]
fn each_filter_narrows_the_matrix() {
    let suite = drifting::mixed();
    let seen = in_page(
        &suite,
        r##"return {
            all: filter({}),
            search: filter({ search: "MINE whol" }),
            failing: filter({ status: "failing" }),
            differing: filter({ status: "differing" }),
            crashed: filter({ status: "crashed" }),
            disagree: filter({ disagree: true }),
            both: filter({ profile: "even", status: "failing" }),
            columns: texts("#matrix th"),
            none: filter({ search: "nothing" }),
            count: byId("count").value,
        };"##,
    );
    let markup = format!("q::{MARKUP}");
    let expected = json!({
        "all": [markup, "q::error", "q::exit", "q::allowed", "q::unsigned", "q::whole"],
        "search": ["q::whole"],
        "failing": [markup, "q::error", "q::exit"],
        "differing": [markup, "q::allowed"],
        "crashed": ["q::exit"],
        "disagree": [markup, "q::allowed"],
        "both": ["q::error", "q::exit"],
        "columns": ["case", "kernel", "even"],
        "none": [],
        "count": "0 of 6 tests",
    });
    assert_eq!(seen, expected);
}

#[test]
fn the_op_and_kernel_filters_choose_among_several() {
    let suite = drifting::suite(
        &drifting::case("one", "dtype = 'i8', scale = 1", "data = [1]"),
        &[],
    );
    suite.write(
        "cases/a.toml",
        "[[case]]\nname = 'two'\nop = 'abs'\ninputs.x = { dtype = 'f32', data = [1] }",
    );
    suite.edit(
        "driver.c",
        "return dc_serve",
        "dc_offer(driver, \"other\", \"abs\", quantize); return dc_serve",
    );
    drifting::compile(&suite);
    suite.driftcheck(0, &["bless"]);
    suite.driftcheck(1, &["run"]);
    let seen = in_page(
        &suite,
        r#"return [filter({ op: "quantize" }), filter({ kernel: "other" })];"#,
    );
    assert_eq!(seen, json!([["q::one"], ["a::two"]]));
}

#[test]
fn a_cell_opens_its_trial() {
    let seen = in_page(
        &drifting::mixed(),
        r##"const first = texts("#trial h2");
        all("#matrix button").forEach((button) => button.click());
        all("#matrix .tolerated")[0].click();
        return {
            first,
            text: byId("trial").innerText,
            bars: all(".histogram .bar div, .used .bar div").map((bar) => bar.style.width),
            map: all(".map i").map((cell) => cell.style.getPropertyValue("--share")),
            images: document.images.length,
            environment: byId("profiles").textContent,
        };"##,
    );
    assert_eq!(
        seen["first"],
        json!([format!("q::{MARKUP}::mine on trunc")]),
        "{seen}"
    );
    for part in [
        "q::allowed::mine on trunc",
        MARKUP,
        "[\"truncate\"] reproduces",
        "1 of 4",
        "0.75 (3f400000)",
    ] {
        assert_has(seen["text"].as_str().unwrap(), part);
    }
    assert_eq!(seen["bars"], json!(["25%", "100%", "50%"]));
    assert_eq!(
        seen["map"],
        json!(["100%", "0%", "100%", "0%", "0%", "100%"])
    );
    assert_eq!(seen["images"], 0);
    assert_has(seen["environment"].as_str().unwrap(), "mine.compiler");
}

#[test]
fn fifteen_thousand_trials_stay_usable() {
    let suite = drifting::large();
    let seen = in_page(
        &suite,
        r##"const drawn = cases().length;
        const loaded = performance.now();
        const found = filter({ search: "seed=4999" });
        filter({ status: "failing" });
        const filtered = (performance.now() - loaded) / 2;
        byId("more").click();
        return { drawn, found, more: cases().length, verdict: byId("verdict").innerText, loaded, filtered };"##,
    );
    let [loaded, filtered] = ["loaded", "filtered"].map(|key| seen[key].as_f64().unwrap());
    let megabytes = suite.read("report.html").len() as f64 / 1e6;
    println!(
        "15,000 trials: {megabytes:.1} MB, drawn after {loaded:.0} ms, filtered in {filtered:.0} ms"
    );
    assert_has(seen["verdict"].as_str().unwrap(), "of 15000 trials");
    assert_eq!(
        [&seen["drawn"], &seen["more"], &seen["found"]],
        [&json!(250), &json!(500), &json!(["q::many/seed=4999"])]
    );
    // Far above what they take, so that a busy machine does not fail the test.
    assert!(loaded < 20_000.0 && filtered < 2_000.0 && megabytes < 20.0);
}
