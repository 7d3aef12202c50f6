//! Every choice at every step, and how behaviours are spelled.

use std::fmt;
use std::str::FromStr;

use super::{
    block_coding, block_sum, codes, conversion, division, dynamic, float, float_sum, integer_sum,
    maximum, nan, operands, placement, rescale, root, rounding, row_statistics, some_order, staged,
    terms,
};
use crate::behaviour::{BehavesAs, Behaviour, Behaviours, Choice};
use crate::wording::unknown;

/// A set is spelled in this order. Records keep a digest of each rule's spelling, so new choices
/// may go anywhere, but those that are here must stay in the same order.
static STEPS: &[&[&Choice]] = &[
    rounding::CHOICES,
    division::CHOICES,
    root::CHOICES,
    float::FUSING,
    codes::CHOICES,
    float::CHOICES,
    rescale::CHOICES,
    staged::CHOICES,
    integer_sum::CHOICES,
    operands::CHOICES,
    dynamic::CHOICES,
    float_sum::CHOICES,
    row_statistics::CHOICES,
    maximum::CHOICES,
    some_order::CHOICES,
    block_coding::CHOICES,
    block_sum::CHOICES,
    conversion::CHOICES,
    nan::CHOICES,
    terms::CHOICES,
    placement::CHOICES,
];

pub fn choices() -> impl Iterator<Item = &'static Choice> + Clone {
    STEPS.iter().copied().flatten().copied()
}

pub fn find(name: &str) -> Result<&'static Choice, String> {
    let names = choices().map(|choice| choice.name);
    let found = choices().find(|choice| choice.name == name);
    found.ok_or_else(|| unknown("behaviour", name, names))
}

/// Where `behaviour` stands in the catalogue, for sorting.
pub fn position(behaviour: &Behaviour) -> usize {
    let position = choices().position(|choice| behaviour.is(choice));
    position.expect("every choice is listed in its step's file")
}

impl FromStr for Behaviour {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, rest)) = text.split_once('(') else {
            return find(text)?.parse("");
        };
        let arguments = rest.trim_end().strip_suffix(')');
        let arguments = arguments.ok_or_else(|| format!("`{text}` lacks its closing bracket"))?;
        find(name.trim())?.parse(arguments)
    }
}

impl Behaviours {
    /// The set of `listed`, unless two of them exclude each other.
    pub fn checked(listed: Vec<Behaviour>) -> Result<Self, String> {
        for one in &listed {
            if let Some(other) = listed.iter().find(|other| one.excludes(other)) {
                return Err(format!("`{one}` and `{other}` exclude each other"));
            }
        }
        Ok(Self::of(listed))
    }

    /// Its behaviours in the catalogue's order.
    pub fn in_order(&self) -> Vec<Behaviour> {
        let mut behaviours: Vec<Behaviour> = self.iter().copied().collect();
        behaviours.sort_by_key(position);
        behaviours
    }

    pub fn names(&self) -> Vec<String> {
        self.in_order().iter().map(Behaviour::to_string).collect()
    }
}

/// As a rule spells it.
impl fmt::Display for Behaviours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.names())
    }
}

/// As a rule spells it.
impl fmt::Display for BehavesAs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(all) => write!(f, "{all}"),
            Self::Split { split, body, tail } => {
                let lanes = split.lanes;
                let per_row = if split.per_row {
                    ", per_row = true"
                } else {
                    ""
                };
                write!(
                    f,
                    "{{ lanes = {lanes}{per_row}, body = {body}, tail = {tail} }}"
                )
            }
            Self::When {
                conditions,
                then,
                otherwise,
            } => {
                let when: Vec<String> = conditions.iter().map(ToString::to_string).collect();
                write!(
                    f,
                    "{{ when = {when:?}, then = {then}, otherwise = {otherwise} }}"
                )
            }
        }
    }
}

impl serde::Serialize for Behaviour {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Behaviour {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        name.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_names_keep_their_order() {
        let released = "truncate floor ties_even ties_away ties_up reciprocal reciprocal_estimate fused \
            zero_point_first wrap int32_overflow int32_wrap zero_point_overflow nan_to_zero \
            nan_to_highest flush_subnormals single_rounding double_rounding staged saturating_pairs \
            unsigned_char f32_accumulate f16_accumulate";
        let released: Vec<&str> = released.split(' ').collect();
        let all = Behaviours::of(
            released
                .iter()
                .map(|name| name.parse::<Behaviour>().unwrap()),
        );
        assert_eq!(all.names(), released);
    }

    #[test]
    fn names_are_unique() {
        for choice in choices() {
            assert!(
                std::ptr::eq(find(choice.name).unwrap(), choice),
                "{}",
                choice.name
            );
        }
    }

    #[test]
    fn any_spelling_of_the_arguments_gives_one_name() {
        for text in [
            "wrapping_sum(bits=16, terms=2)",
            "wrapping_sum ( terms = 2,stride=1, bits=16, )",
        ] {
            let behaviour: Behaviour = text.parse().unwrap();
            assert_eq!(behaviour.to_string(), "wrapping_sum(bits=16, terms=2)");
        }
    }

    #[test]
    fn a_wrong_name_says_what_is_wrong() {
        for (text, cause) in [
            ("truncat", "did you mean `truncate`"),
            ("wrapping_sum", "needs `bits`"),
            ("wrapping_sum(bits=99)", "from 2 to 64"),
            ("wrapping_sum(bit=16)", "did you mean `bits`"),
            ("wrapping_sum(16)", "`name=value`"),
            ("wrapping_sum(bits=16", "closing bracket"),
            ("wrapping_sum(bits=16, bits=8)", "twice"),
            ("truncate(bits=8)", "there are none"),
            ("unsigned(operand=q)", "unknown operand"),
        ] {
            let error = text.parse::<Behaviour>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn choices_at_one_step_exclude_each_other_unless_their_operands_differ() {
        let set = |names: &[&str]| {
            Behaviours::checked(names.iter().map(|name| name.parse().unwrap()).collect())
        };
        assert!(set(&["unsigned(operand=a)", "signed(operand=b)"]).is_ok());
        assert!(set(&["unsigned(operand=a)", "signed(operand=a)"]).is_err());
        assert!(set(&["unsigned(operand=a)", "unsigned_char"]).is_err());
        assert!(set(&["wrapping_sum(bits=16)", "wrapping_sum(bits=32)"]).is_err());
    }
}
