//! Prompts as text, from the command line or from files that have one on each line.

use std::path::Path;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Place, Result};
use driftcheck_core::tensor::Tensor;

/// A longer prompt is cut short where it names a sample.
const LONGEST_NAME: usize = 40;
/// No prompt that a runtime takes is longer.
const MOST_BYTES: usize = 1 << 20;

pub struct Prompt {
    pub text: String,
    /// Where it was given.
    pub place: Place,
    /// `None` until a runtime has tokenized it.
    pub tokens: Option<Tensor>,
}

/// It need not exist: a mistyped name must be an error, and not a prompt on which a gate passes.
pub fn names_a_text_file(source: &str) -> bool {
    let extension = Path::new(source).extension();
    extension.is_some_and(|own| own.eq_ignore_ascii_case("txt"))
}

impl Prompt {
    pub fn new(text: &str, place: Place) -> Result<Self> {
        if text.len() > MOST_BYTES {
            return Err(place.error(format!(
                "this prompt is over the limit of {MOST_BYTES} bytes"
            )));
        }
        Ok(Self {
            text: text.to_string(),
            place,
            tokens: None,
        })
    }

    /// Blank lines are left out.
    pub fn read_all(file: &str) -> Result<Vec<Self>> {
        let source = Source::read(Path::new(file), file)?;
        let lines = source.text().trim_start_matches('\u{feff}').lines();
        let lines = (1..).zip(lines.flat_map(|line| line.split('\r')));
        let lines = lines.filter(|(_, text)| !text.trim().is_empty());
        let prompt = |(line, text)| {
            Self::new(
                text,
                Place {
                    line: Some(line),
                    ..Place::file(file)
                },
            )
        };
        match lines.map(prompt).collect::<Result<Vec<_>>>()? {
            prompts if prompts.is_empty() => {
                Err(Place::file(file).error("this has no prompts; each is one line"))
            }
            prompts => Ok(prompts),
        }
    }

    pub fn name(&self) -> String {
        let mut characters = self.text.chars();
        let start = String::from_iter(characters.by_ref().take(LONGEST_NAME));
        let rest = characters.next().map_or("", |_| "…");
        format!("{:?}", start + rest)
    }
}
