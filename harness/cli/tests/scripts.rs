//! The functions that the scripts in ci/ share.

mod support;

use driftcheck::internals::targets::TARGETS;
use support::{Folder, Printed, assert_has, checkout, exits};

/// Runs shell commands after loading ci/lib.sh, with the folder's stand-in programs and no sudo.
#[track_caller]
fn with_lib(folder: &Folder, status: i32, commands: &str) -> Printed {
    let script = format!(". \"$0\"; as_root() {{ \"$@\"; }}; sleep() {{ :; }}; {commands}");
    let mut bash = folder.command("bash");
    exits(
        status,
        bash.args(["-c", &script]).arg(checkout().join("ci/lib.sh")),
    )
}

#[test]
fn the_scripts_read_the_table_of_targets_as_the_library_does() {
    let script = r#"for name in "${TARGETS[@]}"; do
        for key in triple packages default; do echo "$(target_field "$name" $key)"; done
    done"#;
    let mut expected = String::new();
    for target in TARGETS.iter() {
        let default = if target.is_default { "true" } else { "" };
        expected += &format!(
            "{}\n{}\n{default}\n",
            target.triple,
            target.packages.join(" ")
        );
    }
    assert_eq!(with_lib(&Folder::empty(), 0, script).stdout, expected);
}

#[test]
fn installing_waits_for_each_of_apts_locks_and_for_nothing_else() {
    let folder = Folder::empty();
    folder.write_script("bin/dpkg-query", "exit 1");
    // The first two tries of each command find a lock taken.
    folder.write_script(
        "bin/apt-get",
        r#"echo $2 >>"$0.log"
        [ $(grep -c $2 "$0.log") -gt 2 ] || { echo "E: Could not get lock" >&2; exit 100; }"#,
    );
    with_lib(&folder, 0, "need_debs a-package");
    let expected = "update\n".repeat(3) + &"install\n".repeat(3);
    assert_eq!(folder.read("bin/apt-get.log"), expected);

    folder.write_script(
        "bin/apt-get",
        "echo 'E: Unable to locate package' >&2; exit 100",
    );
    assert_has(
        &with_lib(&folder, 1, "need_debs a-package").stderr,
        "Unable to locate",
    );
}
