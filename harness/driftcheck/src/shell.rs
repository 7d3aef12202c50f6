//! Commands that we print for people to paste.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

/// The `--root` that this process was given.
static ROOT: OnceLock<String> = OnceLock::new();

/// Makes every [`Invocation`] repeat `--root`, so that it finds the same suite from the same shell.
pub fn repeat_root(root: &Path) {
    ROOT.get_or_init(|| root.display().to_string());
}

/// The word, quoted for a POSIX shell if it needs that.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=+,".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_string();
    }
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(word).unwrap_or_default().into_owned()
}

/// The words as one line for a POSIX shell.
pub fn command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted: Vec<String> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

/// A `driftcheck` command that does what it says, whatever characters its names hold.
///
/// `Invocation::new("run").exact("a::b::mine").profile("armv7")` displays as
/// `driftcheck run --exact a::b::mine --profile armv7`, followed by `--root` if that is needed.
#[derive(Clone)]
#[must_use]
pub struct Invocation {
    subcommand: &'static str,
    is_exact: bool,
    operands: Vec<String>,
    options: Vec<String>,
    root: Option<String>,
}

impl Invocation {
    pub fn new(subcommand: &'static str) -> Self {
        Self {
            subcommand,
            is_exact: false,
            operands: Vec::new(),
            options: Vec::new(),
            root: ROOT.get().cloned(),
        }
    }

    /// Adds a positional argument, such as a filter or the case id of `sweep`.
    pub fn operand(mut self, text: &str) -> Self {
        self.operands.push(text.to_string());
        self
    }

    /// Chooses the case or test of this name, and no other whose name contains it.
    pub fn exact(mut self, name: &str) -> Self {
        self.is_exact = true;
        self.operand(name)
    }

    pub fn option(mut self, flag: &str, value: &str) -> Self {
        // Standing alone, a value that starts with a dash would be read as another flag.
        if value.starts_with('-') {
            self.options.push(format!("{flag}={value}"));
        } else {
            self.options.extend([flag.to_string(), value.to_string()]);
        }
        self
    }

    /// Repeats `flag` for each of `values`.
    pub fn options(self, flag: &str, values: &[impl AsRef<str>]) -> Self {
        let values = values.iter();
        values.fold(self, |command, value| command.option(flag, value.as_ref()))
    }

    pub fn profile(self, name: &str) -> Self {
        self.option("--profile", name)
    }

    /// Adds flags that take no value.
    pub fn flags(mut self, flags: &[impl AsRef<str>]) -> Self {
        let flags = flags.iter().map(|flag| flag.as_ref().to_string());
        self.options.extend(flags);
        self
    }

    /// Points the command at another suite than the one at hand.
    pub fn in_suite(mut self, root: &str) -> Self {
        self.root = Some(root.to_string());
        self
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = match &self.root {
            Some(root) => self.clone().option("--root", root).options,
            None => self.options.clone(),
        };
        let mut words = vec!["driftcheck".to_string(), self.subcommand.to_string()];
        if self.is_exact {
            words.push("--exact".to_string());
        }
        if self.operands.iter().any(|text| text.starts_with('-')) {
            words.extend(options);
            words.push("--".to_string());
            words.extend_from_slice(&self.operands);
        } else {
            words.extend_from_slice(&self.operands);
            words.extend(options);
        }
        f.write_str(&command(words))
    }
}
