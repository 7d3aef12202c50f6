//! `driftcheck init` inside a Cargo workspace. `ci/cross` runs such suites under the real `cross`.

use crate::support::{Folder, assert_has, checkout, exits};
use driftcheck::internals::targets::{TRIPLE, architecture};

const ARMV7: &str = "armv7-unknown-linux-gnueabihf";

/// A workspace with one crate, which inherits from it and has the name that `init` would choose.
fn workspace(lists: &str) -> Folder {
    let project = Folder::empty();
    project.write(
        "Cargo.toml",
        format!("[workspace]\n{lists}\nresolver = '3'\npackage.edition = '2024'\n"),
    );
    project.write(
        "crates/theirs/Cargo.toml",
        "[package]\nname = 'my-kernels'\nedition.workspace = true\n",
    );
    project.write("crates/theirs/src/lib.rs", "");
    project
}

/// Runs `init`, which must leave every file that was there as it was. Returns what it printed.
#[track_caller]
fn init(project: &Folder, root: &str) -> String {
    let before = project.files();
    let printed = project.driftcheck(0, &["init", "--root", root]).stdout;
    let after = project.files();
    for (file, content) in before {
        assert_eq!(after[&file], content, "{file} has changed");
    }
    printed
}

/// The names of the members of the workspace that cargo finds from `folder`, apart from the library's copy.
#[track_caller]
fn members(project: &Folder, folder: &str) -> Vec<String> {
    let mut cargo = project.command("cargo");
    cargo.current_dir(project.path(folder));
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: serde_json::Value = serde_json::from_str(&exits(0, &mut cargo).stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let mut names =
        Vec::from_iter(packages.map(|package| package["name"].as_str().unwrap().to_string()));
    names.retain(|name| !name.starts_with("driftcheck"));
    names.sort();
    names
}

#[test]
fn a_folder_that_members_takes_in_becomes_a_member() {
    for lists in [
        "members = ['crates/*']",
        "members = ['crates/theirs', './crates/suite/']",
        "members = ['crates/theirs', 'crates/suite']\nexclude = ['crates']",
    ] {
        let project = workspace(lists);
        let said = init(&project, "crates/suite");
        assert_has(&said, "is a member");
        assert_has(&said, "does not link from the workspace's root");
        assert_eq!(members(&project, "."), ["my-kernels", "my-kernels-2"]);
        assert_has(&project.read("Cross.toml"), "QEMU_CPU");
        assert!(!project.path("crates/suite/Cross.toml").exists());
    }
}

#[test]
fn any_other_folder_is_a_workspace_of_its_own_and_disturbs_nothing() {
    for (lists, root, way_up) in [
        ("members = ['crates/*']", "suite", ".."),
        ("members = ['crates/*']", "crates/theirs/suite", "../../.."),
        (
            "members = ['crates/*']\nexclude = ['crates/suite']",
            "crates/suite",
            "../..",
        ),
    ] {
        let project = workspace(lists);
        assert_has(&init(&project, root), "a Cargo workspace of its own");
        assert_eq!(members(&project, "."), ["my-kernels"]);
        assert_eq!(members(&project, root), ["my-kernels-2"]);
        let cross = project.read(&format!("{root}/Cross.toml"));
        assert_has(&cross, &format!("volumes = [\"WORKSPACE={way_up}\"]"));
    }
}

#[test]
fn a_second_member_gets_a_name_of_its_own_and_leaves_cross_toml_alone() {
    let project = workspace("members = ['crates/*']");
    init(&project, "crates/first");
    assert_has(
        &init(&project, "crates/second"),
        "cross reads only Cross.toml, so merge crates/second/Cross.toml into it",
    );
    assert_eq!(
        members(&project, "."),
        ["my-kernels", "my-kernels-2", "my-kernels-3"]
    );
}

#[test]
fn the_workspaces_own_runner_is_not_set_twice() {
    let project = workspace("members = ['crates/*']");
    let theirs = format!("[target.{ARMV7}]\nrunner = 'their-qemu'\n");
    project.write(".cargo/config.toml", theirs);
    init(&project, "crates/suite");
    // Cargo would refuse to merge a list with a string.
    assert_eq!(members(&project, "crates/suite").len(), 2);
    let ours = project.read("crates/suite/.cargo/config.toml");
    assert_eq!(ours.matches("\nrunner = ").count(), 1, "{ours}");
    assert_eq!(ours.matches("\nlinker = ").count(), 2, "{ours}");
}

#[test]
fn what_would_harm_the_workspace_is_refused() {
    let project = workspace("members = ['crates/*']");
    let before = project.files();
    for (args, complaint) in [
        (&["init"][..], "first add DIR to `members`"),
        (
            &["init", "--root", "absent/../crates/theirs"],
            "crates/theirs/src/lib.rs: this is already there",
        ),
        (
            &["init", "--lang", "c", "--root", "crates/suite"],
            "Cargo.toml:2: this makes crates/suite a member",
        ),
    ] {
        assert_has(&project.driftcheck(2, args).stderr, complaint);
        assert_eq!(project.files(), before);
    }
}

#[test]
fn a_broken_manifest_stops_only_a_rust_suite() {
    for lists in ["members = 3", "members = ['a**']", "members = = "] {
        let project = workspace(lists);
        let refusal = project.driftcheck(2, &["init", "--root", "suite"]);
        assert_has(&refusal.stderr, "Cargo.toml:2: ");
        assert!(!project.path("suite").exists());
        project.driftcheck(0, &["init", "--lang", "c", "--root", "suite"]);
    }
}

#[test]
#[ignore = "builds the library for two targets"]
fn a_member_passes_under_cargo_and_under_the_command() {
    let project = workspace("members = ['crates/*']");
    // So that the test does not move with new releases of dependencies.
    std::fs::copy(checkout().join("Cargo.lock"), project.path("Cargo.lock")).unwrap();
    init(&project, "crates/suite");
    for (folder, target) in [(".", &[][..]), ("crates/suite", &["--target", ARMV7])] {
        let mut cargo = project.command("cargo");
        cargo.current_dir(project.path(folder));
        let printed = exits(0, cargo.args(["test", "--tests"]).args(target));
        assert_has(&printed.stdout, "example::halves::mine");
    }
    let host = architecture(TRIPLE);
    project.driftcheck(0, &["run", "--root", "crates/suite", "--profile", host]);
}
