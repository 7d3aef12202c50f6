//! What a profile's runner and build are taken to mean.

use driftcheck::internals::targets::TARGETS;

use super::*;

#[test]
fn a_board_is_not_recorded_as_qemu() {
    let suite = linked_suite(CALL_LIBRARY);
    suite.write_script("bin/ssh", "shift\nexec \"$@\"");
    let board = "env.QEMU_CPU = 'cortex-a53'\nrunner = ['ssh', 'board']\n[[driver]]";
    suite.edit("arch-configs/host.toml", "[[driver]]", board);
    assert!(suite.json(0, &["run"])["profiles"][0]["environment"]["cpu"].is_null());
    strict_report(&suite, 0);
    assert!(!suite.read("report.md").contains("qemu"));
}

#[test]
fn no_stock_profile_gets_sme_by_accident() {
    let cpus = TARGETS
        .iter()
        .filter_map(|target| Some(&target.emulator.as_ref()?.cpu));
    let with_sve = Vec::from_iter(cpus.filter(|cpu| cpu.contains("sve")));
    assert!(!with_sve.is_empty() && with_sve.iter().all(|cpu| cpu.contains("sme=off")));
}

#[test]
fn a_build_or_a_driver_that_asks_on_the_terminal_fails_and_does_not_wait() {
    let on_a_terminal = "import os, pty, signal, sys\n\
        signal.alarm(60)\n\
        sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let ask = "['sh', '-c', 'read answer </dev/tty']";
    for driver in [
        format!("build = {ask}\ncommand = ['true']"),
        format!("command = {ask}"),
    ] {
        let suite = suite_with(&driver);
        let mut command = suite.command("python3");
        command.args(["-c", on_a_terminal, env!("CARGO_BIN_EXE_driftcheck"), "run"]);
        assert_has(&exits(2, &mut command).stdout, "/dev/tty: No such device");
    }
}
