//! The table of targets, which `targets.toml` holds and describes.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::document::{Node, Source};
use crate::error::Result;

pub struct Target {
    pub name: String,
    pub triple: String,
    pub is_default: bool,
    pub is_c_only: bool,
    pub is_board: bool,
    pub aliases: Vec<String>,
    pub compiler: String,
    pub flags: Option<String>,
    pub emulator: Option<Emulator>,
    runtime: Vec<String>,
    pub packages: Vec<String>,
}

impl Target {
    /// What runs the target's programs on another architecture. It is empty if nothing does.
    pub fn runner(&self) -> Vec<&str> {
        match &self.emulator {
            Some(emulator) => emulator.runner().into(),
            None => self.runtime.iter().map(String::as_str).collect(),
        }
    }

    /// The compiler and its flags, as `CC` holds them.
    pub fn c_command(&self) -> String {
        match &self.flags {
            Some(flags) => format!("{} {flags}", self.compiler),
            None => self.compiler.clone(),
        }
    }

    /// Whether this is the first row of its triple.
    pub fn is_usual(&self) -> bool {
        find(&self.triple).is_some_and(|usual| usual.name == self.name)
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.aliases)
    }
}

pub struct Emulator {
    pub program: String,
    pub sysroot: String,
    pub cpu: String,
}

impl Emulator {
    /// The `runner` of a profile that uses this emulator.
    pub fn runner(&self) -> [&str; 3] {
        [&self.program, "-L", &self.sysroot]
    }
}

pub static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| {
    Source::new("targets.toml", include_str!("targets.toml").to_string())
        .parse(|top| top.sections("target", read_target))
        .expect("the table of targets is valid")
});

fn read_target(row: Node<'_>) -> Result<Target> {
    row.table(&[
        "name", "triple", "default", "c_only", "board", "aliases", "compiler", "flags", "emulator",
        "sysroot", "cpu", "runtime", "packages",
    ])?;
    let text = |key| row.require(key)?.string();
    let list = |key| row.optional(key, |node| node.list(Node::string));
    let emulator = row.optional("emulator", |program| {
        Ok(Emulator {
            program: program.string()?,
            sysroot: text("sysroot")?,
            cpu: text("cpu")?,
        })
    })?;
    Ok(Target {
        name: text("name")?,
        triple: text("triple")?,
        is_default: row.flag("default")?,
        is_c_only: row.flag("c_only")?,
        is_board: row.flag("board")?,
        aliases: list("aliases")?.unwrap_or_default(),
        compiler: text("compiler")?,
        flags: row.optional("flags", Node::string)?,
        emulator,
        runtime: list("runtime")?.unwrap_or_default(),
        packages: list("packages")?.unwrap_or_default(),
    })
}

/// The usual row for a triple, if the table has one.
pub fn find(triple: &str) -> Option<&'static Target> {
    TARGETS.iter().find(|target| target.triple == triple)
}

pub fn is_mac(triple: &str) -> bool {
    triple.ends_with("-apple-darwin")
}

fn first_part(triple: &str) -> &str {
    triple.split_once('-').map_or(triple, |(first, _)| first)
}

/// The usual row of the architecture that has this name.
fn known_architecture(name: &str) -> Option<&'static Target> {
    let mut rows = TARGETS.iter();
    rows.find(|target| target.names().any(|known| known == name))
}

/// One name for each architecture, from a triple or from what `uname -m` and Debian call it.
pub fn architecture(triple_or_alias: &str) -> &str {
    let name = first_part(triple_or_alias);
    known_architecture(name).map_or(name, |target| &target.name)
}

/// The target that this binary was built for.
pub const TRIPLE: &str = env!("DRIFTCHECK_BUILT_TRIPLE");
/// The machine that built it. Under an emulator, `TRIPLE` says nothing about the real machine.
pub const BUILD_HOST: &str = env!("DRIFTCHECK_BUILT_HOST");

static RUNS_NATIVELY: AtomicBool = AtomicBool::new(false);

/// The command says this of itself, since it may have been built on any machine.
pub fn run_natively() {
    RUNS_NATIVELY.store(true, Ordering::Relaxed);
}

/// The real machine. A test binary runs where it was built, under an emulator if need be.
pub fn host() -> &'static str {
    if RUNS_NATIVELY.load(Ordering::Relaxed) {
        TRIPLE
    } else {
        BUILD_HOST
    }
}

/// Whether a driver that reports the architecture `reported` cannot have been built for `triple`.
pub fn contradicts(reported: &str, triple: &str) -> bool {
    let [reported, expected] = [reported, triple].map(architecture);
    if known_architecture(expected).is_some() {
        return reported != expected;
    }
    // Two unknown names may mean the same, as `ppc64le` and `powerpc64le` do. A known name covers
    // its relatives too: a driver for `armv5te` reports `armv7`.
    known_architecture(reported).is_some_and(|target| {
        let mut names = target.names();
        !names.any(|name| expected.starts_with(name.as_str()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_architecture_has_one_name() {
        assert_eq!(architecture("amd64"), "x86_64");
        assert_eq!(architecture("arm64"), "aarch64");
        assert_eq!(architecture("thumbv7neon-unknown-linux-gnueabihf"), "armv7");
        assert_eq!(architecture("s390x-unknown-linux-gnu"), "s390x");
        assert_eq!(architecture("riscv64gc-unknown-linux-gnu"), "riscv64");
        assert_eq!(architecture("i386"), "i686");
    }

    #[test]
    fn only_a_certain_difference_is_a_contradiction() {
        for (reported, triple, expected) in [
            ("riscv64", "riscv64gc-unknown-linux-gnu", false),
            ("ppc64le", "powerpc64le-unknown-linux-gnu", false),
            ("armv7", "armv5te-unknown-linux-gnueabi", false),
            ("thumbv7em", "thumbv7em-none-eabihf", false),
            ("thumbv7m", "thumbv7m-none-eabi", false),
            ("thumbv7em", "thumbv8m.main-none-eabihf", true),
            ("armv7", "aarch64-unknown-linux-gnu", true),
            ("sparc", "aarch64-unknown-linux-gnu", true),
            ("x86_64", "powerpc64le-unknown-linux-gnu", true),
        ] {
            assert_eq!(
                contradicts(reported, triple),
                expected,
                "{reported} on {triple}"
            );
        }
    }
}
