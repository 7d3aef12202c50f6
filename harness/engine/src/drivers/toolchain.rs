//! Asking this machine what it has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use driftcheck::internals::suite::{DriverSpec, Profile};
use driftcheck::internals::targets::TRIPLE;
use driftcheck::internals::targets::{self, architecture};
use driftcheck_core::digest::Digest;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

/// The variables that a profile or a driver sets, on top of ours.
pub type Env = BTreeMap<String, String>;

/// The value that a program with this `env` sees.
pub fn variable(env: &Env, name: &str) -> Option<String> {
    env.get(name).cloned().or(std::env::var(name).ok())
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    output.status.success().then_some(printed)
}

pub fn first_line(command: &mut Command) -> Option<String> {
    output(command)?.lines().next().map(String::from)
}

/// The executable file that `name` means in the suite's folder.
pub fn find_program(root: &Path, env: &Env, name: &str) -> Option<PathBuf> {
    which::which_in(name, variable(env, "PATH"), root).ok()
}

/// The name of this machine's CPU, or else of its architecture.
pub(crate) fn host_cpu() -> String {
    // Each profile and each of its drivers asks, and every core is listed to answer.
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim());
        brand
            .filter(|brand| !brand.is_empty())
            .unwrap_or(architecture(TRIPLE))
            .to_string()
    });
    NAME.clone()
}

/// Whether it is a build system that takes its compiler from `CC`.
pub(crate) fn is_make(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or_default();
    ["make", "gmake", "cmake", "meson", "ninja"].contains(&name)
}

/// Whether it is a name such as `cc`, `clang-16` or `aarch64-linux-gnu-g++`, and not `gcc-ar`.
pub(crate) fn is_compiler(program: &str) -> bool {
    let is_version = |part: &str| part.starts_with(|letter: char| letter.is_ascii_digit());
    let name = program
        .rsplit('-')
        .find(|part| !is_version(part) && !["posix", "win32"].contains(part));
    name.is_some_and(|name| ["cc", "c++", "gcc", "g++", "clang", "clang++"].contains(&name))
}

/// The C compiler that a build uses.
pub struct CCompiler {
    /// One or more words, such as `ccache gcc`.
    pub command: String,
    env: Env,
}

pub struct CompilerFacts {
    /// The compiler's command and version.
    pub version: String,
    /// The version of the C library that it builds against, if that is glibc.
    pub libc: Option<String>,
    /// A digest that changes when another compiler takes this one's name.
    pub identity: String,
}

impl CCompiler {
    /// The compiler of the first of the profile's builds that has one.
    pub fn of_profile(profile: &Profile) -> Option<Self> {
        if profile.cargo.is_some() {
            return Some(Self::of_cargo(profile));
        }
        let mut drivers = profile.drivers.iter();
        drivers.find_map(|driver| Self::of_driver(profile, driver))
    }

    /// The compiler that the `cc` crate picks for the profile's target.
    pub fn of_cargo(profile: &Profile) -> Self {
        let target = &profile.target;
        let kind = if target == TRIPLE { "HOST" } else { "TARGET" };
        let variables = [
            format!("CC_{target}"),
            format!("CC_{}", target.replace('-', "_")),
            format!("{kind}_CC"),
            "CC".to_string(),
        ];
        let chosen = variables
            .iter()
            .find_map(|name| variable(&profile.env, name));
        Self {
            command: chosen.unwrap_or_else(|| usual_compiler(target)),
            env: profile.env.clone(),
        }
    }

    /// The compiler that a driver's `build` uses, or `None` if nothing says that it uses one.
    pub fn of_driver(profile: &Profile, driver: &DriverSpec) -> Option<Self> {
        let build = driver.build.as_ref()?;
        let mut env = profile.env.clone();
        env.extend(driver.env.clone());

        let program = build[0].rsplit('/').next().unwrap_or_default();
        let command = if is_compiler(program) {
            build[0].clone()
        } else if let Some(argument) = build.iter().rev().find_map(|word| word.strip_prefix("CC="))
        {
            argument.to_string()
        } else if is_make(program) {
            variable(&env, "CC").unwrap_or_else(|| usual_compiler(&profile.target))
        } else {
            env.get("CC")?.clone()
        };
        Some(Self { command, env })
    }

    /// The compiler for C++ that goes with `CC`, without any flags.
    pub fn of_cxx(env: &Env) -> Self {
        let of_c = || {
            let c = variable(env, "CC")?.split_whitespace().next()?.to_string();
            [("gcc", "g++"), ("clang", "clang++"), ("cc", "c++")]
                .into_iter()
                .find_map(|(name, cxx)| {
                    let (before, after) = c.rsplit_once(name)?;
                    Some(format!("{before}{cxx}{after}"))
                })
        };
        Self {
            command: variable(env, "CXX")
                .or_else(of_c)
                .unwrap_or("c++".to_string()),
            env: env.clone(),
        }
    }

    fn to_command(&self, root: &Path) -> Option<Command> {
        let mut words = self.command.split_whitespace();
        let mut command = Command::new(find_program(root, &self.env, words.next()?)?);
        command.args(words).envs(&self.env).current_dir(root);
        Some(command)
    }

    /// Whether it can link a program. clang comes without the linker and libraries of other targets.
    pub fn links(&self, root: &Path) -> bool {
        let try_linking = || {
            let folder = tempfile::tempdir().ok()?;
            let source = folder.path().join("empty.c");
            std::fs::write(&source, "int main(void) { return 0; }\n").ok()?;
            let program = folder.path().join("empty");
            output(self.to_command(root)?.arg(source).arg("-o").arg(program))
        };
        try_linking().is_some()
    }

    /// Asks the compiler about itself. `None` means that it, or its C library, is missing.
    pub fn probe(&self, root: &Path) -> Option<CompilerFacts> {
        let mut command = self.to_command(root)?;
        let macros = output(command.args(["-dM", "-E", "-include", "limits.h", "-x", "c", "-"]))?;
        let value = |name: &str| {
            let start = format!("#define {name} ");
            macros.lines().find_map(|line| line.strip_prefix(&start))
        };
        let version = value("__VERSION__").unwrap_or_default().trim_matches('"');
        let glibc = value("__GLIBC__").zip(value("__GLIBC_MINOR__"));

        // The macros tell the version, even behind a wrapper. The file tells what a wrapper adds.
        let mut sorted_macros = Vec::from_iter(macros.lines());
        sorted_macros.sort_unstable();
        let identity = Digest::default()
            .with(&self.command)
            .with(sorted_macros.concat())
            .with(std::fs::read(command.get_program()).unwrap_or_default());
        Some(CompilerFacts {
            version: format!("{} {version}", self.command),
            libc: glibc.map(|(major, minor)| format!("glibc {major}.{minor}")),
            identity: identity.finish(),
        })
    }
}

fn usual_compiler(triple: &str) -> String {
    match targets::find(triple) {
        _ if triple == TRIPLE => "cc".to_string(),
        Some(target) => target.c_command(),
        None => format!("{}-gcc", triple.replace("-unknown-", "-")),
    }
}
