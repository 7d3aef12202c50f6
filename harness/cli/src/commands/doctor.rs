//! `driftcheck doctor`.

use std::path::Path;
use std::process::Command;

use driftcheck::internals::emulation::{Start, is_qemu};
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::{DriverSpec, Profile};
use driftcheck::internals::targets;
use driftcheck_engine::drivers::Launch;
use driftcheck_engine::drivers::launch::{build_command, driver_program, runner_here};
use driftcheck_engine::drivers::toolchain::{
    CCompiler, Env, find_program, first_line, output, variable,
};
use driftcheck_engine::hosts::{
    ARM_PYTHON, CONTAINER_VARIABLE, HOST_PYTHON, Host, LLAMA_BUILD, is_python,
};
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::ProfileArgs;
use crate::terminal::{self, BOLD, GREEN, RED, paint};

/// Check that this machine has what each profile needs; exit 2 if it does not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  driftcheck doctor --profile armv7")]
pub struct Args {
    #[command(flatten)]
    profiles: ProfileArgs,
}

#[derive(serde::Serialize)]
struct Check {
    need: String,
    ok: bool,
    /// What was found, or how to get it.
    detail: String,
}

impl Check {
    fn line(&self) -> String {
        let status = if self.ok {
            paint(GREEN, "ok     ")
        } else {
            paint(RED, "MISSING")
        };
        format!("  {status} {}: {}", self.need, self.detail)
    }
}

fn with_container(advice: &str) -> String {
    format!("{advice}, or set {CONTAINER_VARIABLE}=docker to run in a container that has it")
}

/// The checks of one profile, as they are made.
struct Examination<'a> {
    root: &'a Path,
    profile: &'a Profile,
    checks: Vec<Check>,
}

fn examine(root: &Path, profile: &Profile) -> Vec<Check> {
    let host = Host::this();
    let profile = &host.fit(profile);
    let mut examination = Examination {
        root,
        profile,
        checks: Vec::new(),
    };
    // The image has all the rest.
    if let Some(engine) = host.container_engine(profile) {
        let is_up = output(Command::new(engine).arg("info")).is_some();
        examination.add_presence(engine, is_up, "install it, and start its engine");
        return examination.checks;
    }
    if profile.cargo.is_some() {
        examination.check_cargo();
    }
    for driver in &profile.drivers {
        examination.check_driver(driver);
    }
    examination.checks
}

impl Examination<'_> {
    fn add(&mut self, need: &str, found: Option<String>, advice: &str) {
        let check = Check {
            need: need.to_string(),
            ok: found.is_some(),
            detail: found.unwrap_or_else(|| advice.to_string()),
        };
        let is_repeat = |earlier: &Check| earlier.need == need && earlier.ok == check.ok;
        if !self.checks.iter().any(is_repeat) {
            self.checks.push(check);
        }
    }

    /// For a need of which there is nothing to say but whether it is met.
    fn add_presence(&mut self, need: &str, is_found: bool, advice: &str) {
        self.add(need, is_found.then(|| "found".to_string()), advice);
    }

    /// Adds the Debian packages to some advice, if the table of targets has them.
    fn with_packages(&self, advice: &str) -> String {
        match targets::find(&self.profile.target) {
            Some(target) if !target.packages.is_empty() => {
                let packages = target.packages.join(" ");
                format!("{advice}; on Debian, `apt install {packages}`")
            }
            _ => advice.to_string(),
        }
    }

    fn check_program(&mut self, name: &str, env: &Env) {
        let advice = if name.ends_with("qemu-system-arm") {
            "install qemu-system-arm"
        } else if is_qemu(name) {
            "install qemu-user"
        } else if name == "node" {
            "install Node.js 18.17 or later"
        } else {
            "install it, or put it on PATH"
        };
        let found = find_program(self.root, env, name).is_some();
        self.add_presence(name, found, advice);
    }

    fn check_runner(&mut self, start: &Start<'_>) {
        let (runner, env) = (runner_here(start), start.env);
        let Some(program) = runner.first() else {
            return;
        };
        self.check_program(program, env);
        if let Some(cpu) = start.requested_cpu().filter(|_| is_qemu(program)) {
            self.check_cpu(program, cpu, env);
        }
        // A sysroot under target/ is one that the build makes.
        if is_qemu(program)
            && let Some([_, sysroot]) = runner.windows(2).find(|pair| pair[0] == "-L")
            && !sysroot.starts_with("target/")
        {
            let found = self.root.join(sysroot).is_dir();
            let advice = self.with_packages("install the target's C library");
            self.add_presence(sysroot, found, &advice);
        }
    }

    fn check_cpu(&mut self, qemu: &str, cpu: &str, env: &Env) {
        let model = cpu.split(',').next().unwrap_or(cpu);
        // qemu prints the list, and then fails.
        let mut asking = Command::new(qemu);
        let Ok(listed) = asking
            .args(["-cpu", "help"])
            .envs(env)
            .current_dir(self.root)
            .output()
        else {
            return;
        };
        let listed = String::from_utf8_lossy(&listed.stdout);
        if !listed.is_empty() && !listed.split_whitespace().any(|word| word == model) {
            self.add(
                &format!("a {qemu} with {model}"),
                None,
                &with_container("install qemu 7.2 or later"),
            );
        }
    }

    fn check_compiler(&mut self, compiler: &CCompiler) {
        let version = compiler.probe(self.root).map(|facts| facts.version);
        // Another target, such as bare metal, may link only with flags that its build adds.
        let should_link = version.is_some() && targets::find(&self.profile.target).is_some();
        let advice = self.with_packages("install a C compiler and C library for the target");
        self.add(&compiler.command, version, &advice);
        if should_link && !compiler.links(self.root) {
            let advice = self.with_packages("install the target's linker and libraries");
            self.add(&format!("a linker for {}", compiler.command), None, &advice);
        }
    }

    fn check_pip(&mut self, python: &str, env: &Env) {
        let pip = self.ask(python, &["-m", "pip", "--version"], env);
        let advice = "install it; on Debian, `apt install python3-pip`";
        self.add("pip", pip, advice);
    }

    /// The first line that a program prints, if it succeeds.
    fn ask(&self, program: &str, args: &[&str], env: &Env) -> Option<String> {
        first_line(
            Command::new(program)
                .args(args)
                .envs(env)
                .current_dir(self.root),
        )
    }

    /// Pins are for some versions of Python alone, and those that `init` writes need 3.11.
    fn check_host_python(&mut self, python: &str, env: &Env) {
        self.check_pip(python, env);
        let code = "import sys; assert sys.version_info >= (3, 11); print(sys.version.split()[0])";
        let version = self.ask(python, &["-c", code], env);
        self.add(
            "Python 3.11 or later",
            version,
            &with_container("the runtimes' wheels need it; put it first on PATH"),
        );
    }

    /// What the script that fetches an emulated Python runs. `python` is the interpreter that runs it.
    fn check_arm_python(&mut self, python: &str, env: &Env) {
        self.check_pip(python, env);
        for program in ["apt-get", "dpkg-deb"] {
            let found = find_program(self.root, env, program).is_some();
            let advice =
                with_container("an emulated Python comes from Debian's packages; install it");
            self.add_presence(program, found, &advice);
        }
        // Ubuntu keeps Arm's packages on a server of their own.
        let sources =
            output(Command::new("apt-get").arg("indextargets").envs(env)).unwrap_or_default();
        let has_arm = sources.contains("ports");
        let wants_arm = targets::architecture(&self.profile.target) == "aarch64";
        if sources.contains("Origin: Ubuntu") && has_arm != wants_arm {
            let advice = with_container("set DRIFTCHECK_APT_SOURCES to a list that has them");
            self.add(
                "apt's sources for that architecture",
                variable(env, "DRIFTCHECK_APT_SOURCES"),
                &advice,
            );
        }
    }

    fn check_llama_build(&mut self, python: &str, env: &Env) {
        self.check_pip(python, env);
        let compiler = CCompiler::of_cxx(env);
        // Debian calls the package of aarch64-linux-gnu-g++ g++-aarch64-linux-gnu.
        let package = match compiler.command.rsplit_once("-g++") {
            Some((triple, _)) => format!("g++-{}", triple.replace('_', "-")),
            None => "g++".to_string(),
        };
        for (program, package) in [
            ("cmake", "cmake"),
            ("make", "make"),
            (&compiler.command, &package),
        ] {
            let found = find_program(self.root, env, program).is_some();
            self.add_presence(
                program,
                found,
                &format!("llama.cpp is built with it; on Debian, `apt install {package}`"),
            );
        }
    }

    fn check_cargo(&mut self) {
        let Profile { target, env, .. } = self.profile;
        self.check_runner(&self.profile.start());
        let library = self.ask(
            "rustc",
            &["--print", "target-libdir", "--target", target],
            env,
        );
        self.add(
            &format!("Rust's library for {target}"),
            library.filter(|folder| Path::new(folder).is_dir()),
            &format!("run `rustup target add {target}`"),
        );
        self.check_program("cargo", env);
        // Rust needs the C compiler too, as its linker.
        self.check_compiler(&CCompiler::of_cargo(self.profile));
    }

    fn check_driver(&mut self, driver: &DriverSpec) {
        let program = driver_program(self.root, self.profile, driver);
        self.check_runner(&program.start_on(&self.profile.target));
        if let Some(build) = build_command(self.profile, driver) {
            self.check_program(&build[0], &program.env);
            // Only then is the build's first word the interpreter, and not a wrapper such as `env`.
            let runs = |script: &str| build.get(1).is_some_and(|word| word.ends_with(script));
            if runs(ARM_PYTHON) {
                self.check_arm_python(&build[0], &program.env);
            } else if runs(HOST_PYTHON) {
                self.check_host_python(&build[0], &program.env);
            } else if runs(LLAMA_BUILD) {
                self.check_llama_build(&build[0], &program.env);
            }
        } else if program.runner.is_empty() {
            // Behind a runner, the command may be on another machine.
            self.check_program(&program.command[0], &program.env);
            if is_python(&program.command) && self.root.join("driftcheck/__init__.py").is_file() {
                let version = self.ask(
                    &program.command[0],
                    &["-c", "import numpy; print(numpy.__version__)"],
                    &program.env,
                );
                self.add("NumPy", version, "run `python3 -m pip install numpy`");
            }
        }
        if let Some(compiler) = CCompiler::of_driver(self.profile, driver) {
            self.check_compiler(&compiler);
        }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let mut lines = Vec::new();
    let mut profiles = Vec::new();
    let mut problems = Vec::new();
    for profile in args
        .profiles
        .to_run(&suite, Launch::default(), context)?
        .list
    {
        let checks = examine(&suite.root, profile);
        lines.push(paint(BOLD, profile.label()));
        lines.extend(checks.iter().map(Check::line));
        for missing in checks.iter().filter(|check| !check.ok) {
            let cause = format!("{} is missing; {}", missing.need, missing.detail);
            problems.extend(profile.place.error(cause).problems);
        }
        profiles.push(json!({ "name": profile.name, "checks": checks }));
    }
    if !problems.is_empty() {
        terminal::note(lines.join("\n"));
        return Err(Error { problems });
    }
    Ok(Outcome {
        lines,
        json: json!({ "profiles": profiles }),
        passed: true,
    })
}
