//! The table of targets, which `targets.toml` holds and describes.

use std::sync::LazyLock;

use crate::document::{Node, Source};
use crate::error::Result;

pub struct Target {
    pub name: String,
    pub triple: String,
    pub is_default: bool,
    pub aliases: Vec<String>,
    pub compiler: String,
    pub emulator: Option<Emulator>,
    pub packages: Vec<String>,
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
        "name", "triple", "default", "aliases", "compiler", "emulator", "sysroot", "cpu",
        "packages",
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
        aliases: list("aliases")?.unwrap_or_default(),
        compiler: text("compiler")?,
        emulator,
        packages: list("packages")?.unwrap_or_default(),
    })
}

/// The usual row for a triple, if the table has one.
pub fn find(triple: &str) -> Option<&'static Target> {
    TARGETS.iter().find(|target| target.triple == triple)
}

fn first_part(triple: &str) -> &str {
    triple.split_once('-').map_or(triple, |(first, _)| first)
}

/// One name for each architecture, from a triple or from what `uname -m` and Debian call it.
pub fn architecture(triple_or_alias: &str) -> &str {
    let name = first_part(triple_or_alias);
    let aliased = TARGETS
        .iter()
        .find(|target| target.aliases.iter().any(|alias| alias == name));
    aliased.map_or(name, |target| first_part(&target.triple))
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
    }
}
