//! The place that each kind of difference gets.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use driftcheck::internals::targets::TARGETS;
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, checkout, exits};
use crate::{bare_suite, confirmed_lines, host_profile, list, marked_lines};

const SOURCE: &str = include_str!("kernels.c");
const PLANTED: [&str; 13] = [
    "fused",
    "twice",
    "estimate",
    "order",
    "ties",
    "overflow",
    "wrapped",
    "shortened",
    "flushed",
    "negligible",
    "with_nan",
    "steered",
    "threshold",
];

/// Builds kernels.c with `words`, the first of which is the compiler.
fn built(words: &str) -> PathBuf {
    // Under nextest each test has a process of its own.
    let name = format!("locate-{}-{}", std::process::id(), words.replace(' ', ""));
    let driver = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut words = words.split(' ');
    let mut build = Command::new(words.next().unwrap());
    build
        .current_dir(checkout())
        .args(["-O2", "-ffp-contract=off", "-Iharness/sdk/c"])
        .args(words);
    exits(
        0,
        build
            .args([
                "harness/cli/tests/locate/kernels.c",
                "-pthread",
                "-lm",
                "-o",
            ])
            .arg(&driver),
    );
    driver
}

fn suite_of(drivers: &[PathBuf; 2]) -> Folder {
    let suite = bare_suite();
    for (name, driver) in ["usual", "other"].iter().zip(drivers) {
        host_profile(&suite, name, &format!("[[driver]]\ncommand = [{driver:?}]"));
    }
    suite
}

fn native_suite() -> Folder {
    static DRIVERS: LazyLock<[PathBuf; 2]> =
        LazyLock::new(|| ["cc -g", "cc -g -DOTHER -mfma"].map(built));
    suite_of(&DRIVERS)
}

fn arguments(kernel: &str) -> [&str; 9] {
    [
        "locate",
        "each::random",
        "--kernel",
        kernel,
        "--profile",
        "usual",
        "--profile",
        "other",
        "--no-remedies",
    ]
}

#[track_caller]
fn assert_finds_each(suite: &Folder, kernels: &[&str]) {
    let mut wrong = String::new();
    for kernel in kernels {
        if confirmed_lines(&suite.json(0, &arguments(kernel))) != marked_lines(SOURCE, kernel) {
            wrong += &suite.driftcheck(0, &arguments(kernel)).stdout;
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn each_kind_of_difference_is_confirmed_at_its_own_lines_and_no_others() {
    assert_finds_each(&native_suite(), &PLANTED);
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn the_same_holds_between_the_arm_targets() {
    let suite = bare_suite();
    for (name, target, flags) in [
        ("usual", "aarch64", ""),
        ("other", "armv7", " -DOTHER -mfpu=neon-vfpv4"),
    ] {
        let target = TARGETS.iter().find(|known| known.name == target).unwrap();
        let driver = built(&format!("{} -g{flags}", target.compiler));
        let profile = format!(
            "target = '{}'\nrunner = {:?}\n[[driver]]\ncommand = [{driver:?}]",
            target.triple,
            target.runner()
        );
        suite.write(&format!("arch-configs/{name}.toml"), profile);
    }
    // armv7 converts to 64 bits in software, and narrows an integer by loading one of its bytes.
    assert_finds_each(
        &suite,
        &Vec::from_iter(
            PLANTED
                .into_iter()
                .filter(|&kernel| !["overflow", "wrapped"].contains(&kernel)),
        ),
    );
    assert_eq!(
        suite.json(0, &arguments("threads"))["unwatched"][0]["obstacle"]["kind"],
        "threads"
    );
}

#[test]
fn a_place_has_both_sides_instructions_with_their_operands() {
    let suite = native_suite();
    let found = suite.json(0, &arguments("fused"));
    let place_on = |profile| {
        list(&found["places"])
            .iter()
            .find(|place| place["profile"] == profile)
            .unwrap()
    };
    let (usual, other) = (place_on("usual"), place_on("other"));
    assert!(other["file"].as_str().unwrap().ends_with("kernels.c"));
    assert_eq!(
        (&usual["confirmed"], &other["confirmed"], &other["symbol"]),
        (&json!(true), &json!(true), &json!("fused"))
    );
    assert_has(other["instruction"].as_str().unwrap(), "vfmadd");
    let number = |value: &Value| value.as_str().unwrap().parse::<f32>().unwrap();
    let [product, sum] = list(&usual["steps"]) else {
        panic!("{usual}")
    };
    let [a, b] = [0, 1].map(|at| number(&product["operands"][at]));
    assert_eq!(number(&sum["result"]), a * b + 0.3);
    assert_eq!(number(&other["steps"][0]["result"]), a.mul_add(b, 0.3));

    let text = suite.driftcheck(0, &arguments("fused")).stdout;
    for part in [
        "fmaf(v, x, 0.3f)",
        "rounds once",
        "rounds twice",
        "all 24 outputs agree",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn sides_that_agree_have_no_places_and_no_remedies() {
    let found = native_suite().json(0, &arguments("same")[..8]);
    assert_eq!(
        (&found["differing"], &found["places"], &found["remedies"]),
        (&json!(0), &json!([]), &json!([]))
    );
}

#[test]
fn a_comparison_that_the_difference_steers_is_named_and_not_blamed() {
    let found = native_suite().json(0, &arguments("steered"));
    let comparison = list(&found["places"])
        .iter()
        .find(|place| place["role"] == "comparison")
        .unwrap();
    assert!(marked_lines(SOURCE, "steered branch").contains(&comparison["line"].as_u64().unwrap()));
    assert_eq!(comparison["confirmed"], false);
}

#[test]
fn different_algorithms_are_named_and_no_line_of_them_is_confirmed() {
    let suite = native_suite();
    let two_kernels = [
        "locate",
        "each::random",
        "--kernel",
        "by_series",
        "--kernel",
        "by_ratio",
        "--profile",
        "usual",
        "--no-remedies",
    ];
    for found in [
        suite.json(0, &arguments("algorithms")),
        suite.json(0, &two_kernels),
    ] {
        assert_eq!(found["algorithms"], json!([["by_series"], ["by_ratio"]]));
        assert!(
            confirmed_lines(&found).is_empty() && !list(&found["places"]).is_empty(),
            "{found:#}"
        );
    }
}

#[test]
fn without_debug_information_a_place_is_a_symbol_and_an_offset() {
    let drivers = ["cc", "cc -DOTHER -mfma"].map(built);
    let found = suite_of(&drivers).json(0, &arguments("fused"));
    let place = list(&found["places"])
        .iter()
        .find(|place| place["profile"] == "other")
        .unwrap();
    assert_eq!(
        [
            &place["file"],
            &place["line"],
            &place["symbol"],
            &place["confirmed"]
        ],
        [&json!(null), &json!(null), &json!("fused"), &json!(true)]
    );
    let listing = exits(
        0,
        Command::new("objdump")
            .arg("--disassemble=fused")
            .arg(&drivers[1]),
    )
    .stdout;
    let address = place["address"].as_u64().unwrap();
    assert_has(
        &listing,
        &format!("{:x} <fused>:", address - place["offset"].as_u64().unwrap()),
    );
    assert_has(
        listing
            .lines()
            .find(|line| line.contains(&format!(" {address:x}:")))
            .unwrap(),
        "vfmadd",
    );
}

#[test]
fn a_kernel_that_cannot_be_watched_says_why_and_leaves_nothing_running() {
    let suite = native_suite();
    for (kernel, why) in [
        (
            "threads",
            "usual cannot be watched: its kernel uses threads",
        ),
        ("endless", "had not finished after 500,000 instructions"),
        (
            "unsteady",
            "other cannot be watched: its outputs change from one call to the next",
        ),
    ] {
        let text = suite.driftcheck(0, &arguments(kernel)).stdout;
        assert_has(&text, why);
        assert!(!text.contains("place "), "{text}");
    }
    let folders = glob::glob("/proc/*/cwd")
        .unwrap()
        .flatten()
        .flat_map(|link| link.canonicalize());
    assert_eq!(
        folders.filter(|folder| *folder == suite.path("")).count(),
        0
    );
}

#[test]
fn bad_requests_are_errors() {
    let suite = native_suite();
    for (words, error) in [
        (
            "each::random --kernel fused --profile usual",
            "only one side",
        ),
        (
            "each::random --kernel fused --profile usual --profile other --profile usual",
            "no more than twice",
        ),
        (
            "each::randon --kernel fused --profile usual --profile other",
            "each::random",
        ),
        (
            "each::random --kernel fuzed --profile usual --profile other",
            "fused",
        ),
    ] {
        assert_has(
            &suite
                .driftcheck(
                    2,
                    &Vec::from_iter(["locate"].into_iter().chain(words.split(' '))),
                )
                .stderr,
            error,
        );
    }
    suite.write("cases/wide.toml", crate::CASES.replace("f32", "f64"));
    let declined = suite.driftcheck(
        2,
        &[
            "locate",
            "wide::random",
            "--kernel",
            "fused",
            "--profile",
            "usual",
            "--profile",
            "other",
        ],
    );
    assert_has(
        &declined.stderr,
        "has no answer to wide::random to compare: the kernel declined",
    );
}

#[test]
fn one_coarse_output_confirms_no_line_by_chance() {
    let suite = native_suite();
    let one = crate::CASES
        .replace("generate = 'uniform', range = [-3, 3]", "data = [0.9]")
        .replace("[24]", "[1]");
    suite.write("cases/each.toml", one);
    assert_finds_each(&suite, &["coarse"]);
}
