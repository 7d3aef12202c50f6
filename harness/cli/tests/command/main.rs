//! The command and a user's test binary, run as people run them. The stand-in driver needs `python3`.

mod analysis;
mod blessing;
mod blocks;
mod breakage;
mod causes;
mod custom_ops;
mod docs;
mod faults;
mod filters;
mod function_sweeps;
mod large_suites;
mod one_verdict;
mod outdated_rules;
mod peers;
mod printed_commands;
mod probing;
mod proposing;
mod records;
mod running;
mod stored_traces;
mod suggested_rules;
mod sum_orders;
mod sweeping;
mod test_binary;
mod unchecked;
mod weights;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use driftcheck::internals::targets::TRIPLE;
use serde_json::Value;

const COMMAND: &str = env!("CARGO_BIN_EXE_driftcheck");

fn quantize_case(name: &str, scale: f32, x: &str) -> String {
    let output = format!("{{ dtype = 'i8', scale = {scale:e}, zero_point = 3 }}");
    format!(
        "[[case]]\nname = '{name}'\nop = 'quantize'\nparams.output = {output}\ninputs.x = {{ dtype = 'f32', {x} }}\n"
    )
}

fn hard_cases() -> String {
    [
        ("ties", 0.1, "shape = [4101], generate = 'ties'"),
        ("edges", 0.1, "shape = [99], generate = 'edges'"),
    ]
    .map(|(name, scale, x)| quantize_case(name, scale, x))
    .concat()
}

fn small_cases() -> String {
    quantize_case("three", 0.5, "data = [0.25, 0.4, -0.25]")
        + &quantize_case("two", 0.5, "data = [1, 2]")
}

/// A case of an op that the fixture also offers.
const ABS_CASE: &str =
    "[[case]]\nname = 'abs'\nop = 'abs'\ninputs.x = { dtype = 'f32', data = [-2] }\n";

/// `cases`, with `key` added to each.
fn with_key(cases: &str, key: &str) -> String {
    cases.replace("op =", &format!("{key}\nop ="))
}

/// Makes the fixture's kernel the source of each case's golden.
fn recorded(cases: &str) -> String {
    with_key(cases, "golden_from = { kernel = 'mine', profile = 'host' }")
}

fn skip(keys: &str) -> String {
    format!("[[skip]]\n{keys}\nreason = 'For the test.'\n")
}

fn rule(keys: &str) -> String {
    format!("[[tolerance]]\n{keys}\nreason = 'For the test.'\n")
}

/// `cargo test` builds it, as an example.
fn fixture() -> PathBuf {
    let path = Path::new(COMMAND).with_file_name("examples/fixture-kernels");
    assert!(
        path.exists(),
        "run `cargo build -p driftcheck-cli --examples` first"
    );
    path
}

struct Ran {
    code: Option<i32>,
    /// Both streams.
    text: String,
    stdout: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        Self {
            code: output.status.code(),
            text: stdout.clone() + &String::from_utf8_lossy(&output.stderr),
            stdout,
        }
    }

    #[track_caller]
    fn expect(self, code: i32, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        for part in parts {
            assert!(
                self.text.contains(part),
                "{part:?} is not in:\n{}",
                self.text
            );
        }
        self
    }
}

struct Suite(tempfile::TempDir);

impl Suite {
    /// Blessed cases, and the profile `host` with a kernel that has no fault.
    fn new(cases: &str) -> Self {
        let suite = Self(
            tempfile::Builder::new()
                .prefix("a suite é")
                .tempdir()
                .unwrap(),
        );
        suite.write("cases/a.toml", cases);
        suite.profile("host", "", "");
        suite.run("bless").expect(0, &[]);
        suite
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    #[track_caller]
    fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert!(text.contains(from), "{from:?} is not in:\n{text}");
        self.write(file, &text.replace(from, to));
    }

    /// A profile whose driver is the fixture. `more` may start with top-level keys.
    fn profile(&self, name: &str, fault: &str, more: &str) {
        let driver = format!(
            "[[driver]]\ncommand = [{:?}]\nenv = {{ DRIFTCHECK_SERVE = '1', FAULT = '{fault}' }}",
            fixture()
        );
        self.write(
            &format!("arch-configs/{name}.toml"),
            &format!("target = '{TRIPLE}'\n{more}\n{driver}"),
        );
    }

    /// A profile whose driver has the float kernels. The one called `order` is renamed `mine`.
    fn float_profile(&self, name: &str, order: &str, rules: &str) {
        let command = fixture().with_file_name("float-kernels");
        let driver = format!(
            "[[driver]]\ncommand = [{command:?}]\nenv = {{ DRIFTCHECK_SERVE = '1', ORDER = '{order}' }}"
        );
        self.write(
            &format!("arch-configs/{name}.toml"),
            &format!("target = '{TRIPLE}'\n{driver}\n{rules}"),
        );
    }

    fn program(&self, program: impl AsRef<std::ffi::OsStr>, args: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("CI")
            .env_remove("DRIFTCHECK_PROFILE");
        command
    }

    fn run(&self, args: &str) -> Ran {
        Ran::of(&mut self.program(COMMAND, args))
    }

    /// Runs with a fault that the profile does not mention, as if the kernel's source had been edited.
    fn run_edited(&self, fault: &str, args: &str) -> Ran {
        Ran::of(self.program(COMMAND, args).env("EDIT", fault))
    }

    fn strict_report(&self) -> Ran {
        self.run("report --strict --markdown report.md")
    }

    #[track_caller]
    fn json(&self, args: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{args} --json")).expect(code, &[]).stdout).unwrap()
    }
}

/// `key` of each item in `list`.
fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

/// Waits for what another process is about to do.
#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 60, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}
