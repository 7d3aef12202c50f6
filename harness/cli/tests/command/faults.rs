use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::*;

const DRIVER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/command/fixtures/faulty_driver.py"
);

/// The middle one of its three cases meets the fault.
pub fn faulty(fault: &str, timeout: u32, more: &str) -> Suite {
    let suite = Suite::new(
        "[[case]]\nname = 'a'\nop = 'abs'\nvary.n = [2, 3, 4]\ninputs.x = { dtype = 'f32', shape = ['$n'], generate = 'ramp' }",
    );
    let driver =
        format!("[[driver]]\ncommand = ['python3', {DRIVER:?}, '{fault}']\ntimeout = {timeout}");
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\n{more}\n{driver}"),
    );
    suite
}

fn all_gone(suite: &Suite) -> bool {
    let is_alive = |pid| {
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "))
    };
    !suite.read("pids").split(' ').any(is_alive)
}

#[test]
fn a_fault_fails_its_own_trial_only() {
    for (fault, status, told) in [
        (
            "SIGSEGV",
            "crashed",
            "SIGSEGV\nthe end of its stderr:\n| last words",
        ),
        (
            "SIGILL",
            "crashed",
            "SIGILL: it used an instruction that qemu's cortex-a7 lacks",
        ),
        ("exit", "crashed", "exited with status 0"),
        ("garbage", "crashed", "broke the protocol"),
        ("long", "crashed", "more bytes"),
        ("short", "timed_out", "last words"),
        ("flood", "timed_out", "again again"),
    ] {
        let timeout = if status == "crashed" { 60 } else { 2 };
        let trials = &faulty(fault, timeout, "env.QEMU_CPU = 'cortex-a7'").json("run", 1)["trials"];
        assert_eq!(
            column(trials, "status"),
            json!(["exact", status, "exact"]),
            "{fault}"
        );
        let message = trials[1]["message"].as_str().unwrap();
        assert!(message.contains(told) && message.len() < 3000, "{message}");
    }
    faulty("chatty", 60, "").run("run").expect(0, &["3 exact"]);
}

#[test]
fn a_hung_driver_and_its_children_are_ended() {
    let suite = faulty("hang", 2, "");
    suite
        .run("run")
        .expect(1, &["TIMEOUT a::a/n=3::theirs", "2 exact"]);
    eventually(|| all_gone(&suite));
}

#[test]
fn ctrl_c_leaves_no_process_and_no_record() {
    let suite = faulty("hang", 60, "");
    let mut run = suite.program(COMMAND, "run").spawn().unwrap();
    eventually(|| suite.path("pids").exists());
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert!(!run.wait().unwrap().success());
    eventually(|| all_gone(&suite));
    suite.run("diff").expect(2, &["no records"]);
}

#[test]
fn a_driver_that_cannot_greet_or_is_foreign_is_refused() {
    faulty("mute", 60, "")
        .run("run")
        .expect(2, &["host.toml:3: no greeting", "no library"]);
    faulty("foreign", 60, "")
        .run("run")
        .expect(2, &["built for riscv64"]);
}

/// Like ssh, it takes a host, joins the rest into one shell command, and reports a signal as a status.
#[test]
fn a_runner_may_be_any_command_prefix() {
    let suite = faulty("SIGABRT", 60, "runner = ['sh', 'board.sh', 'root@board']");
    suite.write(
        "board.sh",
        "echo \"$1\" > host; shift; sh -c \"$*; exit \\$?\"",
    );
    suite
        .run("run")
        .expect(1, &["killed by SIGABRT", "2 exact"]);
    assert_eq!(suite.read("host"), "root@board\n");
}

#[test]
fn a_fault_after_an_answer_fails_the_driver_and_no_innocent_trial() {
    for (fault, told) in [
        ("late_bytes", "broke the protocol"),
        ("late_line", "broke the protocol"),
        ("late_answer", "broke the protocol"),
        (
            "late_crash",
            "SIGKILL; its last answer was to a::a/n=3::theirs",
        ),
        ("end_status", "exited with status 3"),
        ("end_signal", "SIGTERM"),
        ("end_bytes", "more bytes"),
    ] {
        let suite = faulty(fault, 60, "");
        let json = suite.json("run", 1);
        let statuses = column(&json["trials"], "status");
        assert_eq!(statuses, json!(["exact", "exact", "exact"]), "{fault}");
        let account = json["driver_faults"][0].as_str().unwrap();
        assert!(account.contains(told), "{fault}: {account}");
        suite.strict_report().expect(1, &["after it had answered"]);
        // Nothing comes after this trial to stumble over the fault.
        suite.run("run n=3").expect(1, &["after it had answered"]);
    }
}

#[test]
fn a_driver_that_ends_badly_blesses_nothing() {
    let suite = faulty("end_status", 60, "");
    let golden = suite.read("golden/a.toml");
    let cases = recorded(&suite.read("cases/a.toml")).replace("mine", "theirs");
    suite.write("cases/a.toml", &cases);
    suite
        .run("bless")
        .expect(2, &["no golden was changed", "status 3"]);
    assert_eq!(suite.read("golden/a.toml"), golden);
}

#[test]
fn a_code_outside_its_type_fails_under_every_rule() {
    let case = quantize_case("a", 1.0, "data = [5]").replace("i8", "i4");
    let suite = Suite::new(&case);
    let outside = "y[0] is 8, which is outside the range of i4";
    for keys in ["steps = 1", "known_failure = true"] {
        suite.profile("host", "unclamped_i4", &rule(keys));
        suite.run("run").expect(1, &[outside]);
    }
    suite.write("cases/a.toml", &recorded(&case));
    suite.run("bless").expect(1, &["FAILED", outside]);
}
