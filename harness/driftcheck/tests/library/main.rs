//! Suite files, references and goldens. These run on every target.

mod bad_input;
mod behaviours;
mod corrections;
mod floats;
mod generators;
mod gguf;
mod goldens;
mod layers;
mod misspelled;
mod npy;
mod ordinary_files;
mod rules;

use std::fs;
use std::path::Path;

use driftcheck::internals::bless::{Blessing, Change};
use driftcheck::internals::document::Source;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, Suite, read_cases};
use driftcheck_core::behaviour::Behaviours;

const QUANTIZE: &str = r#"[[case]]
name = "ties"
op = "quantize"
params.output = { dtype = "i8", scale = 0.5, zero_point = 3 }
inputs.x = { dtype = "f32", data = [0.25, 0.75, -0.25, inf] }
"#;

fn cases(toml: &str) -> Result<Vec<Case>> {
    read_cases(
        &Source::new("cases/a.toml", toml.to_string()),
        "a",
        Path::new("."),
        &|_| true,
    )
}

fn case(toml: &str) -> Case {
    cases(toml).unwrap().remove(0)
}

fn set(names: &[&str]) -> Behaviours {
    Behaviours::checked(names.iter().map(|name| name.parse().unwrap()).collect()).unwrap()
}

/// A suite in a temporary folder.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let temporary = tempfile::Builder::new().prefix("a suite é").tempdir();
        let folder = Self(temporary.unwrap());
        for (file, text) in files {
            folder.write(file, text);
        }
        folder
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn load(&self) -> Result<Suite> {
        Suite::load(self.0.path())
    }

    fn error(&self) -> String {
        self.load()
            .err()
            .expect("the suite should be refused")
            .to_string()
    }

    fn bless(&self) -> Vec<Change> {
        Blessing {
            suite: &self.load().unwrap(),
            only: None,
            check: false,
        }
        .run(&mut |_| Ok(None))
        .unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// A property test tries the same inputs every time.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
