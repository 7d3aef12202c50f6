//! A sweep is neither resumed nor merged over files that have changed.

use super::*;

const SWEEP: [&str; 8] = [
    "sweep", "a::one", "--kernel", "mine", "--range", "1..4", "--jobs", "1",
];

/// A suite whose sweep has stopped at 2, which is half way, and can now go on.
fn interrupted() -> Folder {
    let stop = r#"if (x[0] >= 2 && access("stop", F_OK) == 0) abort();"#;
    let suite = linked_suite(&format!("{stop} {CALL_LIBRARY}"));
    suite.write("stop", "");
    suite.driftcheck(1, &SWEEP);
    std::fs::remove_file(suite.path("stop")).unwrap();
    suite
}

#[test]
fn a_sweep_resumes_while_its_library_is_the_same() {
    let swept = interrupted().json(0, &SWEEP);
    assert_eq!(swept["profiles"][0]["resumed_after"], 1 << 23);
}

#[test]
fn a_sweep_starts_again_once_its_library_has_changed() {
    let suite = interrupted();
    build_library(&suite, "libk.so", "x == 1.5f ? 0 : x");
    let printed = suite.driftcheck(1, &SWEEP);
    assert_has(&printed.stderr, "starting again: libk.so");
    assert_has(&printed.stdout, "1.5");
}

#[test]
fn shards_of_different_libraries_are_not_merged() {
    let [here, there] = [(); 2].map(|()| linked_suite(CALL_LIBRARY));
    let sweep = ["sweep", "a::one", "--kernel", "mine"];
    let shard = |suite: &Folder, shard| {
        let options = ["--range", "-1e-44..1e-44", "--shard", shard];
        suite.driftcheck(0, &[&sweep[..], &options].concat());
    };
    let fetch = || {
        let shards = there.path("target/driftcheck/sweeps");
        exits(
            0,
            here.command("cp")
                .arg("-r")
                .arg(shards)
                .arg("target/driftcheck"),
        );
    };
    let merge = |status| here.driftcheck(status, &[&sweep[..], &["--merge"]].concat());
    shard(&here, "1/2");
    shard(&there, "2/2");
    fetch();
    merge(0);

    build_library(&here, "libk.so", "__builtin_copysignf(x, 1) + 0");
    assert_has(&merge(2).stderr, "shard 1/2 is stale: libk.so has changed");
    shard(&here, "1/2");
    assert_has(&merge(2).stderr, "it ran with another libk.so");
}
