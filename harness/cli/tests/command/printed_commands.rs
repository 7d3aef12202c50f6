//! A command that driftcheck prints, pasted into a shell, does what it says and no more.

use crate::*;

/// Each of these but the last would choose a later one too, if it were taken as part of a name or as a glob.
const NAMES: [&str; 7] = ["n=1", "n[12]", "n*", "it's $n `n`", "n1", "n=16", "-n"];

fn paste(suite: &Suite, command: &str) -> Ran {
    let script = format!("driftcheck() {{ \"$0\" \"$@\"; }}; {command}");
    Ran::of(suite.program("sh", "-c").args([&script, COMMAND]))
}

/// A suite in the folder `-in side`, with the profile `-p`, and with `NAMES` in a file whose name starts with a dash.
fn awkward_suite() -> Suite {
    let suite = Suite::new(ABS_CASE);
    let case = |name: &str| ABS_CASE.replace("name = 'abs'", &format!("name = {name:?}"));
    suite.write("-in side/cases/-1_to_1.toml", &NAMES.map(case).concat());
    suite.write(
        "-in side/arch-configs/-p.toml",
        &suite.read("arch-configs/host.toml"),
    );
    suite
}

fn run_inside(suite: &Suite) -> Ran {
    Ran::of(suite.program(COMMAND, "run --full").arg("--root=-in side"))
}

#[test]
fn a_rerun_runs_just_its_own_trial() {
    let suite = awkward_suite();
    let ran = run_inside(&suite).expect(1, &[]);
    let reruns = ran
        .text
        .lines()
        .filter_map(|line| line.strip_prefix("  rerun   "));
    let reruns: Vec<&str> = reruns.collect();
    // The last is the one for their common cause.
    assert_eq!(reruns.len(), NAMES.len() + 1);
    for (rerun, name) in reruns.iter().zip(NAMES) {
        let heading = format!("FAIL -1_to_1::{name}::mine on -p");
        paste(&suite, rerun).expect(1, &[&heading, "1 trial: 1 failed"]);
    }
}

#[test]
fn a_bless_changes_just_its_own_golden() {
    let suite = awkward_suite();
    let ran = run_inside(&suite).expect(1, &[]);
    let hints = ran
        .text
        .lines()
        .filter_map(|line| line.split_once("; run `"));
    for ((_, hint), name) in hints.zip(NAMES) {
        let added = format!("added   -1_to_1::{name}\n");
        let command = hint.strip_suffix('`').unwrap();
        paste(&suite, command).expect(0, &[&added, "1 case; changed 1 golden"]);
    }
    run_inside(&suite).expect(0, &["7 exact"]);
}

#[test]
fn the_bless_for_an_included_case_works_from_where_it_was_printed() {
    let suite = Suite::new(ABS_CASE);
    suite.write("common/cases/b.toml", ABS_CASE);
    suite.write("driftcheck.toml", "[[include]]\nsuite = 'common'");
    let ran = paste(&suite, "cd cases; driftcheck run").expect(1, &[]);
    let hint = ran.text.split('`').nth(1).unwrap();
    paste(&suite, &format!("cd cases; {hint}")).expect(0, &["added   b::abs"]);
    suite.run("run").expect(0, &["2 exact"]);
}
