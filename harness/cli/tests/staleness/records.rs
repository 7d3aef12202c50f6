//! A record does not vouch for files that have changed.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_source_a_header_and_named_weights_count_before_any_rebuild() {
    let suite = linked_suite(CALL_LIBRARY);
    suite.write("weights.bin", "1");
    for file in ["driver.c", "driftcheck.h", "Makefile", "weights.bin"] {
        assert_goes_stale(&suite, file, || suite.write(file, suite.read(file) + "\n"));
    }
    assert_has(
        &suite.driftcheck(2, &["audit"]).stderr,
        "weights.bin has changed",
    );
    assert_goes_stale(&suite, "weights.bin", || {
        fs::remove_file(suite.path("weights.bin")).unwrap();
    });
}

#[test]
fn the_same_bytes_written_again_and_unrelated_files_change_nothing() {
    let suite = linked_suite(CALL_LIBRARY);
    suite.write("other.c", "1");
    suite.driftcheck(0, &["run"]);
    build_library(&suite, "libk.so", RIGHT);
    suite.write("driver.c", suite.read("driver.c"));
    suite.write("other.c", "2");
    fs::remove_dir_all(suite.path("target/host")).unwrap();
    strict_report(&suite, 0);
}

#[test]
fn a_linked_library_counts_and_so_does_the_link_that_leads_to_it() {
    let suite = linked_suite(CALL_LIBRARY);
    assert_goes_stale(&suite, "libk.so", || build_library(&suite, "libk.so", "0"));

    let link_to = |file: &str, result: &str| {
        build_library(&suite, file, result);
        fs::remove_file(suite.path("libk.so")).unwrap();
        symlink(file, suite.path("libk.so")).unwrap();
    };
    link_to("libk.so.1", RIGHT);
    assert_goes_stale(&suite, "libk.so", || link_to("libk.so.2", "0"));
}

#[test]
fn a_library_that_a_kernel_opens_counts_even_behind_a_shell() {
    let open =
        r#"y[0] = ((float (*)(float))dlsym(dlopen("./late.so", RTLD_NOW), "my_abs"))(x[0]);"#;
    let suite = c_suite(open, "-ldl");
    let behind_shell = "runner = ['sh', '-c', '\"$0\"; exit $?']\ncommand =";
    suite.edit("arch-configs/host.toml", "command =", behind_shell);
    build_library(&suite, "late.so", RIGHT);
    assert_goes_stale(&suite, "late.so", || build_library(&suite, "late.so", "0"));
}

#[test]
fn records_from_elsewhere_need_the_same_sources_but_not_the_same_binaries() {
    let [there, here] = [(); 2].map(|()| linked_suite(CALL_LIBRARY));
    there.driftcheck(0, &["run"]);
    build_library(&here, "libk.so", "x < 0 ? -x : x");
    here.write("target/host/driver", "another compiler's");
    let records = there.path("target/driftcheck");
    exits(0, here.command("cp").arg("-r").arg(records).arg("target"));
    strict_report(&here, 0);
    here.edit("driver.c", "my_abs(x[count])", "0");
    assert_has(&strict_report(&here, 2), "driver.c has changed");
}

#[test]
fn a_filtered_run_does_not_renew_the_trials_that_it_left_out() {
    let suite = linked_suite(CALL_LIBRARY);
    suite.write("cases/b.toml", CASE);
    suite.driftcheck(0, &["bless"]);
    assert_goes_stale(&suite, "libk.so", || {
        build_library(&suite, "libk.so", "x < 0 ? -x : x");
        suite.driftcheck(0, &["run", "b::"]);
    });
}

#[test]
fn profiles_may_take_turns_to_build_one_path() {
    let suite = linked_suite(CALL_LIBRARY);
    suite.edit("arch-configs/host.toml", "{profile}", "shared");
    let optimised = suite.read("arch-configs/host.toml").replace("-w", "-w -O2");
    suite.write("arch-configs/other.toml", optimised);
    assert_goes_stale(&suite, "target/shared/driver", || {
        suite.write("target/shared/driver", "rebuilt");
    });
}

#[test]
fn the_modules_near_a_script_count_if_it_does_not_name_them() {
    let suite = suite_with("command = ['python3', 'driver.py', 'none']");
    let by_hand = include_str!("../command/fixtures/faulty_driver.py");
    suite.write("driver.py", format!("import kernels.k\n{by_hand}"));
    suite.write("kernels/k.py", "");
    assert_goes_stale(&suite, "kernels/k.py", || {
        suite.write("kernels/k.py", "a = 1")
    });
}

#[test]
fn the_files_that_a_driver_names_count_unless_it_wrote_them() {
    let suite = suite_with("command = ['python3', 'driver.py', 'none']");
    let driver = include_str!("../command/fixtures/faulty_driver.py")
        .replace("{extra}", "feature files\\nfile early one\\n")
        .replace(r#"b"ok\n\n""#, r#"b"ok\nfile late\nfile scratch\n\n""#);
    let wait_and_write = "import time\ntime.sleep(0.05)\nopen('scratch', 'w').close()\n";
    suite.write("driver.py", format!("{wait_and_write}{driver}"));
    for file in ["early one", "late"] {
        suite.write(file, "1");
        assert_goes_stale(&suite, file, || suite.write(file, "2"));
    }
    suite.driftcheck(0, &["run"]);
    suite.write("scratch", "2");
    strict_report(&suite, 0);
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn a_library_counts_under_qemu() {
    let suite = linked_suite(CALL_LIBRARY);
    let arm = "'aarch64-unknown-linux-gnu'\nenv.CC = 'aarch64-linux-gnu-gcc'\n\
        runner = ['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu']";
    suite.edit("arch-configs/host.toml", &format!("'{TRIPLE}'"), arm);
    suite.write_script("bin/cc", "exec aarch64-linux-gnu-gcc \"$@\"");
    build_library(&suite, "libk.so", RIGHT);
    assert_goes_stale(&suite, "libk.so", || build_library(&suite, "libk.so", "0"));
}
