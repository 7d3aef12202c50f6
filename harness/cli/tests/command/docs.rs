//! The manual's examples, run.

use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::ops::OPS;

use crate::*;

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn page(file: &str) -> String {
    fs::read_to_string(checkout().join(file)).unwrap()
}

fn pages() -> impl Iterator<Item = String> {
    let docs = checkout()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| fs::read_to_string(path).unwrap())
        .chain([page("README.md")])
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_string())
        .collect()
}

fn shell(suite: &Suite, script: &str) -> Command {
    let path = format!(
        "{}:{}",
        Path::new(COMMAND).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = suite.program("sh", "-ec");
    command.arg(script).env("PATH", path);
    command
}

/// Each names its file on its first line.
#[test]
fn toml_examples_are_valid() {
    let examples: Vec<String> = pages().flat_map(|page| blocks(&page, "toml")).collect();
    assert!(examples.len() > 5);
    for example in examples {
        let suite = Suite::new(&quantize_case(
            "ties",
            0.5,
            "data = [0.25, 0.75, -0.25, inf]",
        ));
        suite.write("common/cases/layers.toml", &small_cases());
        let file = example
            .lines()
            .next()
            .unwrap()
            .strip_prefix("# ")
            .unwrap_or_else(|| panic!("no file: {example}"));
        suite.write(file, &example.replace("../common", "common"));
        suite
            .run(if file.starts_with("cases/") {
                "bless"
            } else {
                "bless --check"
            })
            .expect(0, &[]);
    }
}

/// The tests of `init` build and run the template.
#[test]
fn the_rust_example_is_the_template() {
    assert_eq!(
        blocks(&page("docs/your-kernel.md"), "rust"),
        [page("harness/cli/templates/rust/conformance.rs")]
    );
}

#[test]
fn every_command_line_is_one_that_the_command_takes() {
    let suite = Suite::new(&small_cases());
    let is_command = |text: &&str| {
        text.starts_with("driftcheck ")
            && !text.starts_with("driftcheck 1")
            && !text.contains(['[', '<', '…'])
    };
    let mut lines: Vec<String> = Vec::new();
    for page in pages() {
        let indented = page.lines().filter_map(|line| line.strip_prefix("    "));
        lines.extend(
            page.split('`')
                .skip(1)
                .step_by(2)
                .chain(indented)
                .filter(is_command)
                .map(String::from),
        );
    }
    assert!(lines.len() > 20);
    for line in lines {
        let line = line
            .split(['#', '|', '>', '\\'])
            .next()
            .unwrap()
            .replace('\n', " ");
        Ran::of(&mut shell(&suite, &format!("{line} --help"))).expect(0, &["Usage"]);
    }
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn the_readme_starts_a_suite() {
    let empty = Suite(tempfile::tempdir().unwrap());
    Ran::of(&mut shell(&empty, &blocks(&page("README.md"), "sh")[0]))
        .expect(0, &["armv7", "0 findings"]);
}

#[test]
fn each_op_is_defined_and_its_cases_catch_every_common_behaviour() {
    let suite = driftcheck::internals::suite::Suite::load(&checkout()).unwrap();
    let definitions = page("docs/ops.md");
    let mut uncaught = Vec::new();
    for op in OPS {
        let mentions = definitions.matches(&format!("`{}`", op.name)).count();
        assert!(
            mentions > 1,
            "the manual lists {} and does not define it",
            op.name
        );
        let cases: Vec<_> = suite
            .cases
            .iter()
            .filter(|case| case.stem() == op.name)
            .collect();
        let departures = Behaviours::of(cases.iter().flat_map(|case| case.departures()));
        for behaviour in departures.iter().filter(|behaviour| behaviour.is_common()) {
            let with = Behaviours::of([*behaviour]);
            let is_caught = cases.iter().any(|case| {
                let [right, wrong] =
                    [&Behaviours::NONE, &with].map(|with| case.compute(with).unwrap());
                let mut outputs = right.tensors().iter().zip(wrong.tensors());
                right.refusal() != wrong.refusal()
                    || outputs.any(|(right, wrong)| right.bytes() != wrong.bytes())
            });
            if !is_caught {
                uncaught.push(format!("{behaviour} in {}", op.name));
            }
        }
    }
    assert!(uncaught.is_empty(), "no case catches {uncaught:?}");
}
