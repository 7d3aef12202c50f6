//! A fast path for reading a golden file that is still laid out exactly as `bless` wrote it.
//!
//! It knows only the common form: whole tensors, and names that need no escapes. It gives up on
//! anything else, mistakes included, and the TOML parser then reads the file.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Split;

use driftcheck_core::number::{parse_dtype, text};
use driftcheck_core::tensor::{Tensor, element_count};

/// One `[[case]]` table.
pub struct Entry<'a> {
    pub name: &'a str,
    pub case_digest: &'a str,
    pub outputs: BTreeMap<&'a str, Tensor>,
}

/// `body` is what follows the file's `format` line.
pub fn read(body: &str) -> Option<Vec<Entry<'_>>> {
    let mut lines = Lines(body.strip_suffix("\n[end]\n")?.split('\n').peekable());
    let mut entries = Vec::new();
    // An empty line comes before each table, and before `[end]`.
    lines.expect("")?;
    while lines.0.peek().is_some() {
        entries.push(lines.entry()?);
        lines.expect("")?;
    }
    Some(entries)
}

struct Lines<'a>(Peekable<Split<'a, char>>);

impl<'a> Lines<'a> {
    fn expect(&mut self, line: &str) -> Option<()> {
        self.0.next_if_eq(&line).map(drop)
    }

    /// What the next line has between `start` and `end`.
    fn between(&mut self, start: &str, end: &str) -> Option<&'a str> {
        self.0.next()?.strip_prefix(start)?.strip_suffix(end)
    }

    /// The content of a string that has no escapes. `start` ends with its opening quote.
    fn string(&mut self, start: &str) -> Option<&'a str> {
        let content = self.between(start, "\"")?;
        let is_special = |c: char| c == '"' || c == '\\' || c.is_control();
        (!content.contains(is_special)).then_some(content)
    }

    fn entry(&mut self) -> Option<Entry<'a>> {
        self.expect("[[case]]")?;
        let mut entry = Entry {
            name: self.string("name = \"")?,
            case_digest: self.string("case_digest = \"")?,
            outputs: BTreeMap::new(),
        };
        while !self.0.peek()?.is_empty() {
            let name = self.between("[case.outputs.", "]")?;
            let is_bare_key =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_bare_key || entry.outputs.insert(name, self.tensor()?).is_some() {
                return None;
            }
        }
        Some(entry)
    }

    fn tensor(&mut self) -> Option<Tensor> {
        let dtype = parse_dtype(self.string("dtype = \"")?).ok()?;
        let lengths = self.between("shape = [", "]")?.split_terminator(", ");
        let shape: Vec<usize> = lengths.map(whole_number).collect::<Option<_>>()?;
        self.expect("rows = [")?;
        let mut elements = Vec::new();
        while self.expect("]").is_none() {
            let (start, values) = self.between("  \"", "\",")?.split_once(':')?;
            if whole_number(start)? != elements.len() {
                return None;
            }
            for value in values.strip_prefix(' ')?.split([' ']) {
                elements.push(text::parse(value, dtype).ok()?);
            }
        }
        let is_complete = element_count(&shape).ok()? == elements.len();
        is_complete.then(|| Tensor::from_bits(dtype, &shape, |index| elements[index]))
    }
}

/// TOML allows no leading zero.
fn whole_number(text: &str) -> Option<usize> {
    let is_plain = text == "0" || !text.starts_with(['0', '+']);
    text.parse().ok().filter(|_| is_plain)
}
