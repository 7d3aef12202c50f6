//! Reading parameters, with errors that say which part of the case is wrong.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::number::{DType, parse_dtype, text};
use crate::params::Value;
use crate::wording::unknown;

pub type Result<T, E = Invalid> = std::result::Result<T, E>;

/// Why a case cannot be built. The reader of a case file turns `path` and `item` into a line.
#[derive(Clone, Debug)]
pub struct Invalid {
    /// The keys from the case down to the fault, such as `params`, `output` and `scale`.
    pub path: Vec<String>,
    /// The position of the fault, if `path` leads to a list.
    pub item: Option<usize>,
    pub cause: String,
}

impl Invalid {
    pub fn at(path: &[&str], cause: impl Display) -> Self {
        Self {
            path: path.iter().map(|key| key.to_string()).collect(),
            item: None,
            cause: cause.to_string(),
        }
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

/// A table of values under dotted keys, or one of the tables nested in it.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    /// The keys from the case down to the outermost table.
    path: &'a [&'a str],
    /// The key of the nested table, if this is one.
    nested: Option<&'a str>,
    entries: &'a [(String, Value)],
}

impl<'a> Fields<'a> {
    pub fn new(path: &'a [&'a str], entries: &'a [(String, Value)]) -> Self {
        Self {
            path,
            nested: None,
            entries,
        }
    }

    /// Each value, with its key as seen from this table.
    fn entries(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.entries.iter().filter_map(move |(key, value)| {
            let key = match self.nested {
                Some(table) => key.strip_prefix(table)?.strip_prefix('.')?,
                None => key,
            };
            Some((key, value))
        })
    }

    pub fn get(self, key: &str) -> Option<Field<'a>> {
        let (key, value) = self.entries().find(|(known, _)| *known == key)?;
        Some(Field {
            table: self,
            key,
            item: None,
            value,
        })
    }

    pub fn require(self, key: &str) -> Result<Field<'a>> {
        self.get(key).ok_or_else(|| match self.nested {
            Some(table) => self.error(format!("`{key}` is missing from `{table}`")),
            None => self.error(format!("`{}.{key}` is missing", self.path.join("."))),
        })
    }

    /// The table under `key`, if there is one.
    pub fn table(self, key: &'a str) -> Result<Option<Self>> {
        if let Some(field) = self.get(key) {
            return Err(field.expected("a table"));
        }
        let table = Self {
            nested: Some(key),
            ..self
        };
        Ok(table.entries().next().map(|_| table))
    }

    /// Checks that every key is in `known`, and that only those in `tables` hold a table.
    pub(crate) fn allow_only(self, known: &[&str], tables: &[&str]) -> Result<()> {
        for (key, _) in self.entries() {
            let outermost = key.split('.').next().unwrap_or(key);
            let cause = if !known.contains(&outermost) {
                unknown("key", outermost, known.iter().copied())
            } else if outermost != key && !tables.contains(&outermost) {
                format!("`{outermost}` must be a value, not a table")
            } else {
                continue;
            };
            return Err(self.error_under(outermost, cause));
        }
        Ok(())
    }

    pub fn error(self, cause: impl Display) -> Invalid {
        let mut invalid = Invalid::at(self.path, cause);
        invalid.path.extend(self.nested.map(String::from));
        invalid
    }

    fn error_under(self, key: &str, cause: impl Display) -> Invalid {
        let mut invalid = self.error(cause);
        invalid.path.push(key.to_string());
        invalid
    }
}

/// One value of a table, or one item of a list in it.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    table: Fields<'a>,
    key: &'a str,
    item: Option<usize>,
    value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn key(self) -> &'a str {
        self.key
    }

    pub fn error(self, cause: impl Display) -> Invalid {
        Invalid {
            item: self.item,
            ..self.table.error_under(self.key, cause)
        }
    }

    pub fn expected(self, what: impl Display) -> Invalid {
        let found = match self.value {
            Value::Text(text) => format!("{text:?}"),
            Value::List(items) => format!("a list of {}", items.len()),
            single => single.words().concat(),
        };
        self.error(format!("`{}` must be {what}, not {found}", self.key))
    }

    pub(crate) fn is_list(self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn list<T>(self, mut read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let Value::List(items) = self.value else {
            return Err(self.expected("a list"));
        };
        let read_item = |(item, value)| {
            read(Self {
                item: Some(item),
                value,
                ..self
            })
        };
        items.iter().enumerate().map(read_item).collect()
    }

    /// A list, or a single value that stands for a list of one.
    pub fn one_or_list<T>(self, mut read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        if self.is_list() {
            self.list(read)
        } else {
            Ok(vec![read(self)?])
        }
    }

    pub fn text(self) -> Result<&'a str> {
        match self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn flag(self) -> Result<bool> {
        match self.value {
            Value::Bool(flag) => Ok(*flag),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn dtype(self) -> Result<DType> {
        parse_dtype(self.text()?).map_err(|cause| self.error(cause))
    }

    pub fn integer<T>(self, range: RangeInclusive<T>) -> Result<T>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        if let Value::Integer(integer) = *self.value
            && let Ok(integer) = T::try_from(integer)
            && range.contains(&integer)
        {
            return Ok(integer);
        }
        Err(self.expected(format!(
            "an integer from {} to {}",
            range.start(),
            range.end()
        )))
    }

    /// The number, rounded once to the float type `dtype`.
    pub fn float(self, dtype: DType) -> Result<f64> {
        let bits = match self.value {
            Value::Float(float) => Ok(dtype.encode(*float)),
            Value::Decimal(text) | Value::Text(text) => text::parse(text, dtype),
            Value::Integer(integer) => text::parse(&integer.to_string(), dtype),
            Value::Bool(_) | Value::List(_) => return Err(self.expected("a number")),
        };
        let bits = bits.map_err(|cause| self.error(format!("`{}`: {cause}", self.key)))?;
        Ok(dtype.decode(bits))
    }
}
