//! TOML, read so that every value knows its line and every number keeps its text.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::string::FromUtf8Error;

use driftcheck_core::max_size::TOML_BYTES;
use driftcheck_core::number::{DType, parse_dtype, text};
use driftcheck_core::wording::unknown;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Place, Result, all};
use crate::mistakes::refuse;

/// The text of a file, and the name that errors give it.
pub struct Source {
    file: String,
    text: String,
    line_starts: Vec<usize>,
    /// If the text is only some pieces of the file, where each starts: its offset here, and its
    /// line there.
    pieces: Vec<(usize, usize)>,
}

/// Where one table of a list of tables lies in its file.
pub(crate) struct TableSpan {
    /// The value of its key `name`.
    pub name: String,
    pub line: usize,
    pub bytes: Range<usize>,
}

impl Source {
    pub fn new(file: impl Display, text: String) -> Self {
        let line_starts = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Self {
            file: file.to_string(),
            text,
            line_starts,
            pieces: Vec::new(),
        }
    }

    /// Some of the `tables` that [`Self::table_spans`] found under `key`, as a file of their own.
    /// Each comes with its first line, so that errors still point into the real file.
    pub(crate) fn of_tables(file: impl Display, key: &str, tables: &[(usize, String)]) -> Self {
        let are_inline = tables
            .first()
            .is_some_and(|(_, text)| text.starts_with('{'));
        let mut text = String::new();
        let mut pieces = Vec::new();
        if are_inline {
            text += &format!("{key} = [\n");
        }
        for (line, table) in tables {
            pieces.push((text.len(), *line));
            text += table;
            text += if are_inline { ",\n" } else { "\n" };
        }
        if are_inline {
            text += "]";
        }
        Self {
            pieces,
            ..Self::new(file, text)
        }
    }

    /// Where each table of the list at the top-level `key` lies. The span of a `[[key]]` table runs
    /// to the next one, so it holds that table's own sub-tables.
    pub(crate) fn table_spans(&self, key: &str) -> Result<Vec<TableSpan>> {
        let mut spans = self.parse(|top| {
            top.sections(key, |table| {
                Ok(TableSpan {
                    name: table.require("name")?.string()?,
                    line: self.line_of(table.offset()),
                    bytes: table.value.span(),
                })
            })
        })?;
        let mut end = self.text.len();
        for TableSpan { bytes, .. } in spans.iter_mut().rev() {
            if !self.text[bytes.start..].starts_with('{') {
                bytes.end = end;
            }
            end = bytes.start;
        }
        Ok(spans)
    }

    /// `file` is the name that errors will use.
    pub fn read(path: &Path, file: impl Display) -> Result<Self> {
        let place = Place::file(&file);
        if path.metadata().map_err(|cause| place.error(cause))?.len() > TOML_BYTES {
            let limit = TOML_BYTES >> 20;
            return Err(place.error(format!(
                "over the limit of {limit} MiB; large tensors belong in .npy files"
            )));
        }
        let bytes = std::fs::read(path).map_err(|cause| place.error(cause))?;
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self::new(file, text)),
            Err(error) => Err(not_utf8(place, &error)),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn place(&self, offset: usize) -> Place {
        Place {
            file: self.file.clone(),
            line: Some(self.line_of(offset)),
        }
    }

    /// The line in the file, counted from 1.
    fn line_of(&self, offset: usize) -> usize {
        let line_in_text = |offset| self.line_starts.partition_point(|&start| start <= offset);
        let pieces_before = self.pieces.partition_point(|&(start, _)| start <= offset);
        match self.pieces[..pieces_before].last() {
            Some(&(start, line)) => line + line_in_text(offset) - line_in_text(start),
            None => line_in_text(offset),
        }
    }

    pub fn error_at_end(&self, cause: impl Display) -> Error {
        self.place(self.text.len().saturating_sub(1)).error(cause)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let is_marker = |&&start: &&usize| self.text[start..].starts_with("<<<<<<<");
        if let Some(&marker) = self.line_starts.iter().find(is_marker) {
            let cause = "a merge conflict marker is still here";
            return self.place(marker).error(cause);
        }
        let offset = error.span().map_or(0, |span| span.start);
        self.place(offset).error(error.message())
    }

    /// Parses the text, and hands its top table to `read`.
    pub fn parse<T>(&self, read: impl FnOnce(Node<'_>) -> Result<T>) -> Result<T> {
        let table = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        let value = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        read(Node {
            source: self,
            key: "the file",
            value: &value,
            bindings: &[],
        })
    }
}

fn not_utf8(mut place: Place, error: &FromUtf8Error) -> Error {
    let (valid, rest) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
    place.line = Some(1 + valid.iter().filter(|&&byte| byte == b'\n').count());
    place.error(format!(
        "the byte {:#04x} is not valid UTF-8; save this file as UTF-8",
        rest[0]
    ))
}

/// What the string `"$name"` stands for.
pub type Binding<'a> = (&'a str, Node<'a>);

/// A value in a file.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    source: &'a Source,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
    bindings: &'a [Binding<'a>],
}

impl<'a> Node<'a> {
    pub fn place(self) -> Place {
        self.source.place(self.offset())
    }

    pub fn offset(self) -> usize {
        self.value.span().start
    }

    /// Where the value lies in its source's text.
    pub fn span(self) -> Range<usize> {
        self.value.span()
    }

    pub fn error(self, cause: impl Display) -> Error {
        self.place().error(cause)
    }

    pub fn key(self) -> &'a str {
        self.key
    }

    pub fn raw(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn expected(self, what: impl Display) -> Error {
        let found = match self.raw() {
            DeValue::String(text) => format!("{text:?}"),
            DeValue::Integer(integer) => integer.to_string(),
            DeValue::Float(float) => float.to_string(),
            DeValue::Boolean(flag) => flag.to_string(),
            DeValue::Array(items) => format!("a list of {}", items.len()),
            other => format!("a {}", other.type_str()),
        };
        self.error(format!("`{}` must be {what}, not {found}", self.key))
    }

    /// This node, with `"$name"` and `"$name.key"` anywhere below it standing for the bound values.
    pub fn with(self, bindings: &'a [Binding<'a>]) -> Self {
        Self { bindings, ..self }
    }

    fn child(self, key: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let node = self
            .bound_value(value.get_ref())
            .unwrap_or(Self { value, ..self });
        Self { key, ..node }
    }

    /// What `value` stands for, if it is a string such as `"$name.key"` and that name is bound.
    fn bound_value(self, value: &DeValue<'_>) -> Option<Self> {
        let mut path = value.as_str()?.strip_prefix('$')?.split('.');
        let name = path.next()?;
        let &(_, bound) = self.bindings.iter().find(|(known, _)| *known == name)?;
        path.try_fold(bound, Node::get)
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let (key, value) = self.raw().as_table()?.get_key_value(key)?;
        Some(self.child(key.get_ref(), value))
    }

    pub fn require(self, key: &str) -> Result<Self> {
        self.get(key)
            .ok_or_else(|| self.error(format!("`{key}` is missing from `{}`", self.key)))
    }

    pub fn optional<T>(self, key: &str, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    fn raw_table(self) -> Result<&'a DeTable<'a>> {
        let table = self.raw().as_table();
        table.ok_or_else(|| self.expected("a table"))
    }

    /// A table's values, sorted by key so that the order in the file never matters.
    pub fn entries(self) -> Result<Vec<Self>> {
        let table = self.raw_table()?;
        let mut entries: Vec<Self> = table
            .iter()
            .map(|(key, value)| self.child(key.get_ref(), value))
            .collect();
        entries.sort_by_key(|entry| entry.key);
        Ok(entries)
    }

    /// Checks that this is a table with no keys but `known`.
    pub fn table(self, known: &[&str]) -> Result<Self> {
        let table = self.raw_table()?;
        let strays = table
            .keys()
            .filter(|key| !known.contains(&key.get_ref().as_ref()));
        refuse(strays.map(|key| {
            let cause = unknown("key", key.get_ref(), known.iter().copied());
            self.source.place(key.span().start).error(cause)
        }))?;
        Ok(self)
    }

    pub fn items(self) -> Result<impl ExactSizeIterator<Item = Self>> {
        let Some(items) = self.raw().as_array() else {
            return Err(self.expected("a list"));
        };
        Ok(items.iter().map(move |item| self.child(self.key, item)))
    }

    pub fn list<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.map(read).collect()
    }

    /// A list, or a single value that stands for a list of one.
    pub fn one_or_list<T>(self, mut read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        if self.raw().is_array() {
            self.list(read)
        } else {
            Ok(vec![read(self)?])
        }
    }

    /// Reads each table of the list at `key`, and reports the problems of all of them.
    pub fn sections<T>(self, key: &str, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        match self.get(key) {
            Some(sections) => all(sections.items()?.map(read)),
            None => Ok(Vec::new()),
        }
    }

    pub fn str(self) -> Result<&'a str> {
        self.raw().as_str().ok_or_else(|| self.expected("a string"))
    }

    pub fn string(self) -> Result<String> {
        self.str().map(String::from)
    }

    /// A string with at least one word, with its runs of white space made single spaces.
    pub fn sentence(self) -> Result<String> {
        let words: Vec<&str> = self.str()?.split_whitespace().collect();
        if words.is_empty() {
            Err(self.expected("some words"))
        } else {
            Ok(words.join(" "))
        }
    }

    pub fn bool(self) -> Result<bool> {
        self.raw()
            .as_bool()
            .ok_or_else(|| self.expected("true or false"))
    }

    /// The boolean at `key`; false if there is none.
    pub fn flag(self, key: &str) -> Result<bool> {
        Ok(self.optional(key, Self::bool)?.unwrap_or(false))
    }

    pub fn choice<T: Copy>(self, kind: &str, choices: &[(&str, T)]) -> Result<T> {
        let name = self.str()?;
        let names = || choices.iter().map(|&(known, _)| known);
        match names().position(|known| known == name) {
            Some(at) => Ok(choices[at].1),
            None => Err(self.error(unknown(kind, name, names()))),
        }
    }

    pub fn dtype(self) -> Result<DType> {
        parse_dtype(self.str()?).map_err(|cause| self.error(cause))
    }

    fn whole(self) -> Option<i128> {
        let integer = self.raw().as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub fn integer<T: TryFrom<i128> + PartialOrd + Display>(
        self,
        range: RangeInclusive<T>,
    ) -> Result<T> {
        let (lowest, highest) = (range.start(), range.end());
        match self.whole().map(T::try_from) {
            Some(Ok(value)) if range.contains(&value) => Ok(value),
            _ => Err(self.expected(format!("an integer from {lowest} to {highest}"))),
        }
    }

    /// The stored bits of this number as an element of `dtype`.
    pub fn element(self, dtype: DType) -> Result<u64> {
        let parsed = match self.raw() {
            DeValue::Float(float) => text::parse(float.as_str(), dtype),
            DeValue::String(string) => text::parse(string, dtype),
            // TOML says that the integer -0 is 0, so it takes the long way with the other radixes.
            DeValue::Integer(integer) if integer.radix() == 10 && integer.as_str() != "-0" => {
                text::parse(integer.as_str(), dtype)
            }
            _ => {
                let whole = self.whole().ok_or_else(|| self.expected("a number"))?;
                text::parse(&whole.to_string(), dtype)
            }
        };
        parsed.map_err(|cause| self.error(format!("`{}`: {cause}", self.key)))
    }

    pub fn number(self, dtype: DType) -> Result<f64> {
        self.element(dtype).map(|bits| dtype.decode(bits))
    }

    /// A finite number that is not negative.
    pub fn amount(self) -> Result<f64> {
        let amount = self.number(DType::F64)?;
        if amount.is_finite() && amount >= 0.0 {
            Ok(amount)
        } else {
            Err(self.expected("finite and not negative"))
        }
    }
}
