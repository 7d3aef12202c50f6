//! Running the command in a scratch folder outside the checkout, as a new user would.

// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod drifting;
pub mod onnx;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command`, which must exit with `status`.
#[track_caller]
pub fn exits(status: i32, command: &mut Command) -> Printed {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(
        output.status.code(),
        Some(status),
        "{command:?}\n{stdout}\n{stderr}"
    );
    Printed { stdout, stderr }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("café suite")
                .tempdir()
                .unwrap(),
        )
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
    }

    /// Writes a shell script that can be run.
    pub fn write_script(&self, file: &str, body: &str) {
        self.write(file, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(file), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) {
        assert_has(&self.read(file), from);
        self.write(file, self.read(file).replace(from, to));
    }

    /// Every file, by its path from here.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        let mut pending = vec![self.path("")];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let name = path
                    .strip_prefix(self.0.path())
                    .unwrap()
                    .display()
                    .to_string();
                files.insert(name, fs::read(&path).unwrap_or_default());
            }
        }
        files
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_remove("CI")
            .env_remove("PYTHONPATH");
        // This folder is kept between runs, so that the library is built only once.
        command
            .env("CARGO_TARGET_DIR", checkout().join("target/install"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        // Programs in the folder's own bin/ stand in for the real ones.
        let mut path = self.path("bin").into_os_string();
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap());
        command.env("PATH", path);
        command
    }

    #[track_caller]
    pub fn driftcheck(&self, status: i32, args: &[&str]) -> Printed {
        exits(
            status,
            self.command(env!("CARGO_BIN_EXE_driftcheck")).args(args),
        )
    }

    #[track_caller]
    pub fn json(&self, status: i32, args: &[&str]) -> Value {
        serde_json::from_str(
            &self
                .driftcheck(status, &[args, &["--json"]].concat())
                .stdout,
        )
        .unwrap()
    }
}
