//! `driftcheck init`.

#[path = "../support/mod.rs"]
mod support;
mod workflow;
mod workspace;

use std::collections::BTreeSet;

use driftcheck::internals::document::{Node, Source};
use driftcheck::internals::suite::Suite;
use driftcheck::internals::targets::TARGETS;
use driftcheck::internals::targets::{TRIPLE, architecture};
use support::{Folder, assert_has, checkout, exits};

fn default_targets() -> Vec<&'static str> {
    let defaults = TARGETS.iter().filter(|target| target.is_default);
    let mut names = Vec::from_iter(defaults.map(|target| target.name.as_str()));
    names.sort_unstable();
    names
}

/// Runs the suite, and returns the profiles on which the built-in hard cases came out exact.
#[track_caller]
fn exact_on(suite: &Folder, args: &[&str]) -> Vec<String> {
    let run = suite.json(0, &[&["run"], args].concat());
    let exact = |case: &str| -> BTreeSet<String> {
        let trials = run["trials"].as_array().unwrap().iter();
        let exact = trials.filter(|trial| trial["case"] == case && trial["status"] == "exact");
        exact
            .map(|trial| trial["profile"].as_str().unwrap().to_string())
            .collect()
    };
    assert_eq!(exact("quantize::ties"), exact("quantize::edges"));
    assert_eq!(exact("quantize::ties"), exact("example::halves"));
    exact("quantize::ties").into_iter().collect()
}

fn started(language: &str) -> Folder {
    let suite = Folder::empty();
    suite.driftcheck(0, &["init", "--lang", language, "--cases"]);
    suite
}

#[test]
fn the_c_suite_passes_on_the_host_and_catches_a_wrong_kernel() {
    let suite = started("c");
    let host = architecture(TRIPLE);
    assert_eq!(exact_on(&suite, &["--profile", host]), [host]);
    suite.edit("driver.c", "nearbyintf", "roundf");
    assert_has(
        &suite.driftcheck(1, &["run", "--profile", host]).stdout,
        "FAIL example::halves::mine",
    );
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn the_c_suite_passes_on_three_profiles() {
    assert_eq!(exact_on(&started("c"), &[]), default_targets());
}

#[test]
#[ignore = "needs NumPy"]
fn the_python_suite_passes() {
    assert_eq!(exact_on(&started("python"), &[]), [architecture(TRIPLE)]);
}

#[test]
#[ignore = "builds the library for three targets"]
fn the_rust_suite_passes_on_three_profiles_and_under_cargo() {
    let suite = started("rust");
    // So that the test does not move with new releases of dependencies.
    std::fs::copy(checkout().join("Cargo.lock"), suite.path("Cargo.lock")).unwrap();
    assert_eq!(exact_on(&suite, &[]), default_targets());
    for target in [&[][..], &["--target", "armv7-unknown-linux-gnueabihf"]] {
        let printed = exits(
            0,
            suite
                .command("cargo")
                .args(["test", "--tests"])
                .args(target),
        );
        assert_has(&printed.stdout, "example::halves::mine");
    }
}

#[test]
fn goldens_are_written_under_ci_in_a_new_folder_below_another_suite() {
    let outer = Folder::empty();
    outer.write("cases/broken.toml", "[[");
    outer.write("inner/notes.txt", "");
    let init = |args: &[&str]| {
        let mut command = outer.command(env!("CARGO_BIN_EXE_driftcheck"));
        exits(
            0,
            command
                .current_dir(outer.path("inner"))
                .env("CI", "true")
                .arg("init")
                .args(args),
        )
    };
    init(&["--root", "../a/b"]);
    assert_has(&init(&["--lang", "python", "--cases"]).stdout, "NumPy");
    for root in ["a/b", "inner"] {
        assert_has(
            &outer
                .driftcheck(0, &["bless", "--check", "--root", root])
                .stdout,
            "every golden is up to date",
        );
    }
    assert!(!outer.path("golden").exists());
}

#[test]
fn nothing_is_written_if_anything_is_in_the_way() {
    let folder = Folder::empty();
    for file in ["Makefile", "golden/example.toml", "arch-configs"] {
        folder.write(file, "mine");
    }
    std::os::unix::fs::symlink("nowhere", folder.path("driver.c")).unwrap();
    let before = folder.files();
    let complaints = folder.driftcheck(2, &["init", "--lang", "c"]).stderr;
    for file in before.keys() {
        assert_has(&complaints, &format!("{file}: this is already there"));
    }
    assert_eq!(folder.files(), before);
}

#[test]
fn a_suite_that_exists_gets_only_the_cases_and_their_goldens() {
    let suite = Folder::empty();
    suite.write("cases/unfinished.toml", "[[");
    suite.write("golden/orphan.toml", "");
    suite.driftcheck(0, &["init", "--cases", "abs,dot", "--cases", "abs"]);
    let files = suite.files();
    let expected = [
        "cases/abs",
        "cases/dot",
        "cases/unfinished",
        "golden/abs",
        "golden/dot",
        "golden/orphan",
    ];
    assert_eq!(
        Vec::from_iter(files.keys().cloned()),
        expected.map(|stem| format!("{stem}.toml"))
    );
    for file in ["cases/dot.toml", "golden/dot.toml"] {
        assert_eq!(files[file], std::fs::read(checkout().join(file)).unwrap());
    }
    assert_has(
        &suite.driftcheck(2, &["init", "--cases", "add,dot"]).stderr,
        "cases/dot.toml: this is already there",
    );
    assert_eq!(suite.files(), files);
}

#[test]
fn a_new_suite_with_every_case_passes() {
    let suite = Folder::empty();
    let host = architecture(TRIPLE);
    suite.driftcheck(0, &["init", "--lang", "c", "--cases", "all"]);
    assert!(suite.path("golden/conv2d.toml").is_file());
    assert_eq!(exact_on(&suite, &["--profile", host]), [host]);
}

#[test]
fn the_checkout_has_the_settings_that_the_table_of_targets_gives() {
    let suite = started("rust");
    let linkers = [".cargo/aarch64-linker", ".cargo/armv7-linker"];
    for file in [".cargo/config.toml", "Cross.toml"].iter().chain(&linkers) {
        let ours = std::fs::read_to_string(checkout().join(file)).unwrap();
        assert_eq!(ours, suite.read(file), "copy the {file} that `init` writes");
    }
    let bundled = Suite::load(checkout()).unwrap();
    let further = Suite::load(&checkout().join("harness/suites/targets")).unwrap();
    let workflow = std::fs::read_to_string(checkout().join(".github/workflows/ci.yml")).unwrap();
    for target in TARGETS.iter() {
        let suite = if target.is_default {
            &bundled
        } else {
            &further
        };
        let profile = suite.profile(&target.name).unwrap();
        assert_eq!(profile.target, target.triple);
        if target.is_board {
            assert_eq!(profile.runner, target.runner());
        }
        if let Some(emulator) = target.emulator.as_ref().filter(|_| target.name != "x86_64") {
            assert_eq!(profile.runner, emulator.runner());
            assert_eq!(profile.env["QEMU_CPU"], emulator.cpu);
        }
        if target.is_default {
            assert_has(&workflow, &format!("target: {},", target.name));
        } else {
            assert_eq!(profile.env["CC"], target.c_command());
        }
    }
}

#[test]
fn cargos_linker_is_the_cross_compiler_only_on_another_architecture() {
    let suite = started("rust");
    suite.write_script("bin/cc", "echo own $1");
    suite.write_script("bin/aarch64-linux-gnu-gcc", "echo cross $1");
    for (machine, expected) in [("x86_64", "cross a.o\n"), ("aarch64", "own a.o\n")] {
        suite.write_script("bin/uname", &format!("echo {machine}"));
        let mut command = suite.command("sh");
        let linked = exits(0, command.args(["-c", ".cargo/aarch64-linker a.o"]));
        assert_eq!(linked.stdout, expected);
    }
}

#[test]
fn a_rust_suite_names_no_folder_of_this_machine() {
    let here = checkout().to_string_lossy();
    for (path, content) in started("rust").files() {
        assert!(
            !String::from_utf8_lossy(&content).contains(&*here),
            "{path}"
        );
    }
}

#[test]
fn cargos_runner_uses_qemu_only_on_another_architecture_or_when_asked() {
    let suite = started("rust");
    let config = Source::new("config.toml", suite.read(".cargo/config.toml"));
    let runner = config.parse(|top| {
        let target = top
            .require("target")?
            .require("aarch64-unknown-linux-gnu")?;
        target.require("runner")?.list(Node::string)
    });
    let runner = runner.unwrap();
    suite.write_script("bin/qemu-aarch64", "echo qemu $QEMU_CPU");
    let run_on = |machine: &str, cpu: &str| {
        suite.write_script("bin/uname", &format!("echo {machine}"));
        let mut command = suite.command(&runner[0]);
        command.args(&runner[1..]).args(["echo", "native"]);
        exits(0, command.env("QEMU_CPU", cpu)).stdout
    };
    assert_eq!(run_on("x86_64", ""), "qemu cortex-a53\n");
    assert_eq!(run_on("aarch64", ""), "native\n");
    assert_eq!(run_on("aarch64", "max"), "qemu max\n");
}

#[test]
fn an_unknown_op_is_refused() {
    let folder = Folder::empty();
    assert_has(
        &folder
            .driftcheck(2, &["init", "--cases", "quantise"])
            .stderr,
        "did you mean `quantize`",
    );
    assert!(folder.files().is_empty());
}

#[test]
fn the_library_is_a_copy_or_the_one_given_by_a_relative_path() {
    let folder = Folder::empty();
    folder.driftcheck(0, &["init", "--root", "first"]);
    let copy = "driftcheck-library/driftcheck";
    assert_has(&folder.read("first/Cargo.toml"), &format!("\"{copy}\""));
    let given = folder.path("first").join(copy).display().to_string();
    folder.driftcheck(0, &["init", "--root", "second", "--library", &given]);
    assert_has(
        &folder.read("second/Cargo.toml"),
        &format!("\"../first/{copy}\""),
    );
    assert!(!folder.path("second").join(copy).exists());
    assert_has(
        &folder
            .driftcheck(2, &["init", "--root", "third", "--library", "."])
            .stderr,
        "`--library` must be",
    );
    assert!(!folder.path("third").exists());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_onnx_suite_loads_and_has_every_file_that_its_drivers_need() {
    let folder = Folder::empty();
    let printed = folder.driftcheck(0, &["init", "--lang", "onnx"]).stdout;
    assert_has(&printed, "driftcheck trace MODEL.onnx");
    assert_has(&folder.read("requirements.txt"), "onnxruntime==");
    let checked = folder.driftcheck(0, &["bless", "--check"]).stdout;
    assert_has(&checked, "every golden is up to date");

    let suite = Suite::load(&folder.path("")).unwrap();
    let names = Vec::from_iter(suite.profiles.iter().map(|profile| profile.name.as_str()));
    assert_eq!(names, ["x86_64", "aarch64"]);
    let files = folder.files();
    for profile in &suite.profiles {
        let driver = &profile.drivers[0];
        let script = &driver.build.as_ref().unwrap()[1];
        for file in [script, &driver.command[1]] {
            assert!(files.contains_key(file), "{} lacks {file}", profile.name);
        }
    }
}

/// A driver's files import each other, so one that is left out breaks it.
#[test]
fn every_file_of_the_runtimes_drivers_is_in_one_of_their_suites() {
    let suites = ["onnx", "litert", "llama"].map(started);
    let drivers = checkout().join("harness/sdk/runtimes");
    for path in glob::glob(&format!("{}/**/*.*", drivers.display()))
        .unwrap()
        .flatten()
    {
        let name = path.strip_prefix(&drivers).unwrap().to_str().unwrap();
        let is_written = suites.iter().any(|suite| suite.path(name).is_file());
        assert!(
            is_written || name.contains("__pycache__"),
            "{name} is left out"
        );
    }
}

#[test]
fn a_python_suite_gets_every_module_of_the_package() {
    let suite = Folder::empty();
    suite.driftcheck(0, &["init", "--lang", "python"]);
    let package = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/python/*.py");
    for module in glob::glob(package).unwrap().map(Result::unwrap) {
        let name = module.file_name().unwrap().to_str().unwrap();
        let copy = suite.read(&format!("driftcheck/{name}"));
        assert_eq!(copy, std::fs::read_to_string(&module).unwrap());
    }
}
