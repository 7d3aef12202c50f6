//! Standing in for a build's compilers, to see their flags and to change them.
//!
//! A folder of scripts goes first on `PATH`, each with a compiler's name. They run this program
//! again, which runs the real compiler. So it works under any build system.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use driftcheck::internals::shell;
use serde::{Deserialize, Serialize};

use crate::drivers::toolchain::is_compiler;

/// The hidden subcommand that the scripts run.
pub const SUBCOMMAND: &str = "compile-as-planned";
const SOURCE_EXTENSIONS: [&str; 6] = ["c", "cc", "cpp", "cxx", "c++", "C"];
/// The options that may change a result.
const FLAG_STARTS: [&str; 6] = ["-O", "-f", "-m", "-D", "-U", "-std="];

/// What to change in a build's commands.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FlagChange {
    pub added: Vec<String>,
    pub dropped: Vec<String>,
    /// The only sources to change. With none, every command is changed, and linking too.
    pub sources: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    change: FlagChange,
    log: PathBuf,
    /// Nothing is written outside these, so that the user's own build stays as it is.
    writable: Vec<PathBuf>,
}

/// One command that compiled sources.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
}

pub struct StandIns {
    folder: tempfile::TempDir,
    /// The build's own `PATH`.
    path: String,
}

impl StandIns {
    pub fn new(change: FlagChange, writable: &Path, path: &str) -> io::Result<Self> {
        let stand_ins = Self {
            folder: tempfile::tempdir()?,
            path: path.to_string(),
        };
        let writable = vec![
            writable.to_owned(),
            stand_ins.folder().to_owned(),
            "/dev/null".into(),
        ];
        let plan = Plan {
            change,
            log: stand_ins.folder().join("log"),
            writable,
        };
        fs::write(stand_ins.folder().join("plan"), serde_json::to_vec(&plan)?)?;
        let programs = std::env::split_paths(path)
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let names = BTreeSet::from_iter(
            programs.filter_map(|program| program.file_name().into_string().ok()),
        );
        for name in names.iter().filter(|name| is_compiler(name)) {
            stand_ins.add(name)?;
        }
        Ok(stand_ins)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Adds a script for `compiler`, which is a name or a path. Returns the script's path.
    pub fn add(&self, compiler: &str) -> io::Result<String> {
        let script = self
            .folder()
            .join(Path::new(compiler).file_name().unwrap_or_default());
        let (program, plan) = (std::env::current_exe()?, self.folder().join("plan"));
        let path = format!("PATH={}", self.path);
        let words = [
            "env",
            &path,
            &program.to_string_lossy(),
            SUBCOMMAND,
            &plan.to_string_lossy(),
            compiler,
            "--",
        ];
        fs::write(
            &script,
            format!("#!/bin/sh\nexec {} \"$@\"\n", shell::command(words)),
        )?;
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        Ok(script.display().to_string())
    }

    pub(crate) fn compiled(&self) -> Vec<Compiled> {
        let log = fs::read_to_string(self.folder().join("log")).unwrap_or_default();
        log.lines().flat_map(serde_json::from_str).collect()
    }
}

/// A compiler's arguments.
struct Arguments<'a>(&'a [OsString]);

impl Arguments<'_> {
    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// The whole path of the word at this position, if it is a source.
    fn source(&self, at: usize) -> Option<PathBuf> {
        let path = Path::new(&self.0[at]);
        let is_value = at > 0
            && ["-o", "-include", "-MT", "-MF", "-MQ"]
                .iter()
                .any(|option| self.0[at - 1] == *option);
        let is_source = SOURCE_EXTENSIONS
            .iter()
            .any(|&known| path.extension() == Some(known.as_ref()));
        path.canonicalize().ok().filter(|_| is_source && !is_value)
    }

    fn output(&self) -> Option<usize> {
        self.0
            .iter()
            .position(|word| word == "-o")
            .map(|at| at + 1)
            .filter(|&at| at < self.0.len())
    }

    fn without(&self, positions: &[usize]) -> Vec<OsString> {
        let kept = self
            .0
            .iter()
            .enumerate()
            .filter(|(at, _)| !positions.contains(at));
        kept.map(|(_, word)| word.clone()).collect()
    }
}

impl FlagChange {
    fn apply(&self, mut words: Vec<OsString>) -> Vec<OsString> {
        words.retain(|word| !self.dropped.iter().any(|flag| word == flag.as_str()));
        words.extend(self.added.iter().map(OsString::from));
        words
    }

    /// The commands that do what `words` do, with the change. `scratch` is a folder for objects.
    fn commands(&self, words: &[OsString], scratch: &Path) -> Vec<Vec<OsString>> {
        let arguments = Arguments(words);
        let sources = Vec::from_iter((0..words.len()).filter(|&at| arguments.source(at).is_some()));
        let is_chosen = |at: &usize| {
            arguments
                .source(*at)
                .is_some_and(|path| self.sources.contains(&path))
        };
        let (chosen, others): (Vec<usize>, Vec<usize>) =
            sources.iter().copied().partition(is_chosen);
        let does_not_link = ["-c", "-S", "-E", "-M", "-MM"]
            .iter()
            .any(|flag| arguments.has(flag));
        if self.sources.is_empty() || (does_not_link && others.is_empty() && !chosen.is_empty()) {
            return vec![self.apply(words.to_vec())];
        }
        if does_not_link && !chosen.is_empty() {
            return vec![
                arguments.without(&chosen),
                self.apply(arguments.without(&others)),
            ];
        }
        // One command compiles and links, so the chosen sources are compiled apart first.
        let output = arguments.output().into_iter().flat_map(|at| [at - 1, at]);
        let flags = arguments.without(&Vec::from_iter(sources.iter().copied().chain(output)));
        let (mut commands, mut link) = (Vec::new(), words.to_vec());
        for at in chosen {
            link[at] = scratch.join(format!("{at}.o")).into();
            let own = [
                "-w".into(),
                "-c".into(),
                words[at].clone(),
                "-o".into(),
                link[at].clone(),
            ];
            commands.push(self.apply([&flags[..], &own].concat()));
        }
        commands.push(link);
        commands
    }
}

/// What a script does. Returns whether the compiler succeeded.
pub fn compile_as_planned(plan: &Path, compiler: &str, words: &[OsString]) -> io::Result<bool> {
    let plan: Plan = serde_json::from_slice(&fs::read(plan)?)?;
    let arguments = Arguments(words);
    if let Some(at) = arguments.output() {
        let output = std::path::absolute(&words[at])?;
        let folder = output
            .parent()
            .and_then(|folder| folder.canonicalize().ok())
            .unwrap_or_default();
        if !plan
            .writable
            .iter()
            .any(|writable| folder.starts_with(writable) || output == *writable)
        {
            return Err(io::Error::other(format!(
                "the build would write {}, outside its copy",
                output.display()
            )));
        }
    }
    let flags = words.iter().filter_map(|word| word.to_str());
    let compiled = Compiled {
        sources: (0..words.len())
            .filter_map(|at| arguments.source(at))
            .collect(),
        flags: flags
            .filter(|word| FLAG_STARTS.iter().any(|start| word.starts_with(start)))
            .map(String::from)
            .collect(),
    };
    let mut log = File::options().append(true).create(true).open(&plan.log)?;
    log.write_all((serde_json::to_string(&compiled)? + "\n").as_bytes())?;

    let scratch = tempfile::tempdir()?;
    for command in plan.change.commands(words, scratch.path()) {
        if !Command::new(compiler).args(command).status()?.success() {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// The commands for `line`, with `a.c` built with `-fnew` and without `-fold`.
    fn commands(line: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for file in ["a.c", "b.c"] {
            fs::write(root.join(file), "").unwrap();
        }
        let change = FlagChange {
            added: vec!["-fnew".into()],
            dropped: vec!["-fold".into()],
            sources: vec![root.join("a.c")],
        };
        let words = line.split(' ').map(|word| {
            if word.ends_with(".c") {
                root.join(word).into()
            } else {
                word.into()
            }
        });
        let commands = change.commands(&Vec::from_iter(words), &root);
        let text = commands
            .iter()
            .map(|words| words.iter().map(|word| word.display()).join(" "))
            .join("; ");
        text.replace(&format!("{}/", root.display()), "")
    }

    #[test]
    fn only_the_chosen_source_gets_the_change() {
        for (given, expected) in [
            ("-fold -c a.c -o a.o", "-c a.c -o a.o -fnew"),
            ("-fold -c b.c -o b.o", "-fold -c b.c -o b.o"),
            ("-fold a.o b.o -o out", "-fold a.o b.o -o out"),
            ("-fold -c a.c b.c", "-fold -c b.c; -c a.c -fnew"),
            (
                "-fold a.c b.c -o out",
                "-w -c a.c -o 1.o -fnew; -fold 1.o b.c -o out",
            ),
        ] {
            assert_eq!(commands(given), expected);
        }
    }

    #[test]
    fn a_compiler_may_not_write_outside_the_copy() {
        let (copy, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let stand_ins = StandIns::new(
            FlagChange::default(),
            &copy.path().canonicalize().unwrap(),
            "",
        )
        .unwrap();
        let compile = |folder: &Path| {
            compile_as_planned(
                &stand_ins.folder().join("plan"),
                "true",
                &["-o".into(), folder.join("a.o").into()],
            )
        };
        assert!(compile(copy.path()).unwrap());
        assert!(
            compile(elsewhere.path())
                .unwrap_err()
                .to_string()
                .contains("outside its copy")
        );
    }
}
