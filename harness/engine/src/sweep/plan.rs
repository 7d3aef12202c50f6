//! Which bit patterns a sweep tries, and in what pieces.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use driftcheck::DType;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::sweep::{BATCH, pattern_bits};
use driftcheck_core::number::text;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub of: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, of: 1 };

    /// Its share of `count` patterns.
    fn patterns(self, count: u64) -> Range<u64> {
        let edge = |index| (u128::from(count) * u128::from(index) / u128::from(self.of)) as u64;
        edge(self.index - 1)..edge(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text.split_once('/').and_then(|(index, of)| {
            Some(Self {
                index: index.parse().ok()?,
                of: of.parse().ok()?,
            })
        });
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.index))
            .ok_or("expected I/N, with I from 1 to N")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

/// `LOW..HIGH` or `LOW,HIGH`, as stored bits of `dtype`.
pub fn parse_range(range: &str, dtype: DType) -> Result<[u64; 2]> {
    let fail = |cause: String| Error::new(format!("--range {range}: {cause}"));
    let (low, high) = range
        .split_once(',')
        .or(range.split_once(".."))
        .ok_or_else(|| fail("expected LOW..HIGH".into()))?;
    let ends = [
        text::parse(low.trim(), dtype).map_err(fail)?,
        text::parse(high.trim(), dtype).map_err(fail)?,
    ];
    let [low, high] = ends.map(|bits| text::value(bits, dtype));
    if low <= high {
        Ok(ends)
    } else {
        Err(fail("the ends must be numbers, the lower one first".into()))
    }
}

pub struct Plan {
    /// In order. Each is done by one worker, and a sweep resumes between two of them.
    pub pieces: Vec<Range<u64>>,
}

/// The first pattern in `patterns` for which `is_past` holds; it must hold for all later ones.
fn first(patterns: &Range<u64>, is_past: impl Fn(u64) -> bool) -> u64 {
    let Range { mut start, mut end } = *patterns;
    while start < end {
        let middle = start.midpoint(end);
        if is_past(middle) {
            end = middle
        } else {
            start = middle + 1
        }
    }
    start
}

/// The patterns of `half` whose values lie between the `ends`, which are stored bits.
///
/// In each half of a type's patterns the values run one way, with any NaNs at the end.
fn within(half: Range<u64>, dtype: DType, ends: [u64; 2]) -> Range<u64> {
    let [low, high] = ends.map(|bits| text::value(bits, dtype));
    let value = |pattern| text::value(pattern_bits(dtype, pattern), dtype);
    let numbers = half.start..first(&half, |pattern| value(pattern).is_nan());
    let first_where =
        |is_past: &dyn Fn(f64) -> bool| first(&numbers, |number| is_past(value(number)));
    if value(half.start) < value(half.start + 1) {
        first_where(&|value| value >= low)..first_where(&|value| value > high)
    } else {
        first_where(&|value| value <= high)..first_where(&|value| value < low)
    }
}

/// Short blocks take many calls, and a piece should take well under a driver's timeout.
fn piece_length(block: usize) -> usize {
    let batch = block * (BATCH / block).max(1);
    let is_quick = (1024..=BATCH).contains(&block);
    if is_quick { 64 * batch } else { 2 * batch }
}

impl Plan {
    pub fn new(dtype: DType, range: Option<[u64; 2]>, shard: Shard, block: usize) -> Self {
        let count = 1_u64 << dtype.bits();
        let in_shard = shard.patterns(count);
        let length = piece_length(block);
        let mut pieces = Vec::new();
        for half in [0..count / 2, count / 2..count] {
            let in_range = match range {
                Some(ends) => within(half, dtype, ends),
                None => half,
            };
            let start = in_range.start.max(in_shard.start);
            let end = in_range.end.min(in_shard.end);
            for from in (start..end).step_by(length) {
                pieces.push(from..end.min(from + length as u64));
            }
        }
        Self { pieces }
    }

    /// The patterns in the first `count` pieces.
    pub fn patterns_in(&self, count: usize) -> u64 {
        self.pieces
            .iter()
            .take(count)
            .map(|piece| piece.end - piece.start)
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(dtype: DType, range: Option<&str>, shard: &str) -> Vec<u64> {
        let range = range.map(|range| parse_range(range, dtype).unwrap());
        Plan::new(dtype, range, shard.parse().unwrap(), 7)
            .pieces
            .into_iter()
            .flatten()
            .collect()
    }

    #[test]
    fn shards_take_every_pattern_once_and_in_order() {
        let all: Vec<u64> = (1..=7)
            .flat_map(|index| patterns(DType::F16, None, &format!("{index}/7")))
            .collect();
        assert_eq!(all, Vec::from_iter(0..1 << 16));
        assert!("0/4".parse::<Shard>().is_err() && "5/4".parse::<Shard>().is_err());
    }

    #[test]
    fn a_range_takes_just_the_values_in_it() {
        for dtype in [DType::F16, DType::F8E4M3Fn, DType::I8, DType::U8, DType::I4] {
            for (low, high) in [(0, 5), (2, 2), (-3, 1), (-7, -2)]
                .into_iter()
                .filter(|&(low, _)| low >= 0 || dtype != DType::U8)
            {
                let is_in = |&pattern: &u64| {
                    (f64::from(low)..=f64::from(high))
                        .contains(&text::value(pattern_bits(dtype, pattern), dtype))
                };
                let expected: Vec<u64> = (0..1 << dtype.bits()).filter(is_in).collect();
                assert_eq!(
                    patterns(dtype, Some(&format!("{low}..{high}")), "1/1"),
                    expected,
                    "{dtype} {low} {high}"
                );
            }
        }
        assert!(
            parse_range("2..1", DType::F32).is_err() && parse_range("nan..1", DType::F32).is_err()
        );
    }
}
