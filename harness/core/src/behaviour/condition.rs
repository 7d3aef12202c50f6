//! What kernels choose a path by, and conditions on that.

use std::fmt;
use std::str::FromStr;

/// Something that a kernel can see of a case before it reads any element.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Fact {
    Number(i64),
    Word(String),
}

/// A case's facts by name, such as `rows` or `rounding`.
pub type Facts = Vec<(String, Fact)>;

impl From<usize> for Fact {
    fn from(number: usize) -> Self {
        Self::Number(number as i64)
    }
}

impl From<&str> for Fact {
    fn from(word: &str) -> Self {
        Self::Word(word.to_string())
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Word(word) => f.write_str(word),
        }
    }
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Test {
    Is(Fact),
    IsNot(Fact),
    AtLeast(i64),
    Below(i64),
}

/// A test of one fact, such as `rows == 1`. It is false for a case that lacks the fact.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Condition {
    pub fact: String,
    pub test: Test,
}

impl Condition {
    pub fn new(fact: &str, test: Test) -> Self {
        Self {
            fact: fact.to_string(),
            test,
        }
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        let Some((_, fact)) = facts.iter().find(|(name, _)| *name == self.fact) else {
            return false;
        };
        match (&self.test, fact) {
            (Test::Is(value), _) => fact == value,
            (Test::IsNot(value), _) => fact != value,
            (Test::AtLeast(least), Fact::Number(number)) => number >= least,
            (Test::Below(limit), Fact::Number(number)) => number < limit,
            (_, Fact::Word(_)) => false,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fact = &self.fact;
        match &self.test {
            Test::Is(value) => write!(f, "{fact} == {value}"),
            Test::IsNot(value) => write!(f, "{fact} != {value}"),
            Test::AtLeast(least) => write!(f, "{fact} >= {least}"),
            Test::Below(limit) => write!(f, "{fact} < {limit}"),
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "`{text}` is not a condition; write a fact, then ==, !=, >= or <, then a value, as in `rows == 1`"
            )
        };
        let mut comparisons = ["==", "!=", ">=", "<"].into_iter();
        let (comparison, (fact, value)) = comparisons
            .find_map(|comparison| Some((comparison, text.split_once(comparison)?)))
            .ok_or_else(malformed)?;
        let value = value.trim();
        let is_word =
            !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let test = match (comparison, value.parse::<i64>()) {
            ("==", Ok(number)) => Test::Is(Fact::Number(number)),
            ("!=", Ok(number)) => Test::IsNot(Fact::Number(number)),
            (">=", Ok(number)) => Test::AtLeast(number),
            ("<", Ok(number)) => Test::Below(number),
            ("==", Err(_)) if is_word => Test::Is(value.into()),
            ("!=", Err(_)) if is_word => Test::IsNot(value.into()),
            _ => return Err(malformed()),
        };
        Ok(Self::new(fact.trim(), test))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_read_back_and_test_their_fact() {
        let facts = vec![
            ("rows".to_string(), 4.into()),
            ("output".to_string(), "i8".into()),
        ];
        for (text, holds) in [
            ("rows == 4", true),
            ("rows != 4", false),
            ("rows >= 4", true),
            ("rows < 4", false),
            ("output == i8", true),
            ("output != u8", true),
            ("depth != 4", false),
        ] {
            let condition: Condition = text.parse().unwrap();
            assert_eq!(
                (condition.to_string(), condition.holds(&facts)),
                (text.to_string(), holds)
            );
        }
        for text in ["rows", "rows <= 4", "rows >= few", "rows == "] {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
