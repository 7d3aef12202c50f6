//! What a sweep found of a function's accuracy, in words and as JSON.

use driftcheck::DType;
use driftcheck::internals::sweep::{Accuracy, Binade, Example};
use driftcheck::internals::table;
use driftcheck_core::compare::Allowance;
use driftcheck_core::number::Format;
use driftcheck_core::number::text::{show, show_bits, show_figure, show_with_bits};
use serde_json::{Value, json};

use crate::analysis::tightest::tightest_limits;
use crate::json;
use crate::new_rule::{NewRule, RuleScope};
use crate::terminal::quoted_rule;

/// The terminal shows stretches of binades, in at most this many rows for each sign.
const MOST_ROWS: usize = 8;
/// Stretches whose levels are nearer than this share a row, however few rows there are.
const ALIKE: f64 = 0.1;

pub struct AccuracyReport<'a> {
    pub accuracy: &'a Accuracy,
    pub dtype: DType,
    pub kernel: &'a str,
    pub op: &'a str,
    pub scope: RuleScope,
    /// The inputs that were tried, in words, such as "every f32".
    pub swept: String,
}

/// Neighbouring binades, from the first key to the last.
#[derive(Clone, Copy)]
struct Stretch {
    keys: [u64; 2],
    largest_error: f64,
    mismatches: u64,
}

impl Stretch {
    /// The size of its errors in bits. All that is correctly rounded is at one level, below the
    /// rest.
    fn level(&self) -> f64 {
        if self.mismatches == 0 {
            -2.0
        } else {
            self.largest_error.max(0.5).log2()
        }
    }

    fn join(&mut self, next: Self) {
        self.keys[1] = next.keys[1];
        self.largest_error = self.largest_error.max(next.largest_error);
        self.mismatches += next.mismatches;
    }
}

/// The position of the stretch that is most like the one after it, and how far apart their levels
/// are.
fn most_alike(stretches: &[Stretch]) -> Option<(usize, f64)> {
    let pairs = stretches.windows(2);
    let gaps = pairs.map(|pair| (pair[0].level() - pair[1].level()).abs());
    gaps.enumerate().min_by(|(_, a), (_, b)| a.total_cmp(b))
}

impl AccuracyReport<'_> {
    fn format(&self) -> Format {
        self.dtype.format().expect("a function takes floats")
    }

    /// The bits of the inputs nearest to zero and furthest from it, in the binade `key`.
    pub(super) fn ends(&self, key: u64) -> [u64; 2] {
        let fraction_bits = self.format().digits - 1;
        [key << fraction_bits, ((key + 1) << fraction_bits) - 1]
    }

    pub(super) fn finite_binades(&self) -> impl Iterator<Item = (u64, &Binade)> {
        let binades = self.accuracy.binades.iter().map(|(&key, it)| (key, it));
        binades.filter(|&(key, _)| self.dtype.decode(self.ends(key)[0]).is_finite())
    }

    /// `None` for a kernel that needs no rule, or that none can hold.
    fn rule(&self) -> Option<String> {
        if self.accuracy.mismatches() == 0 || self.accuracy.beyond_limits > 0 {
            return None;
        }
        let mut limits = tightest_limits(&self.accuracy.distances, self.format());
        limits.ignore_zero_sign = self.accuracy.zero_signs > 0 && limits.given().next().is_none();
        let error = show_figure(self.accuracy.worst().largest_error);
        let text = NewRule {
            kernel: self.kernel,
            op: self.op,
            scope: &self.scope,
            allows: Allowance {
                limits,
                ..Allowance::default()
            },
            reason: format!(
                "It approximates {}. On {}, its largest error is {error} ULPs.",
                self.op, self.swept
            ),
            headroom: Some(
                "The limit comes from a sweep, which tried inputs that the cases do not have.",
            ),
        };
        Some(text.to_string())
    }

    /// Joins the neighbours whose errors are most alike, until few enough stretches are left.
    fn stretches(&self, is_negative: bool) -> Vec<Stretch> {
        let of_sign = |&(key, _): &(u64, &Binade)| {
            self.dtype.decode(self.ends(key)[0]).is_sign_negative() == is_negative
        };
        let single = |(key, binade): (u64, &Binade)| Stretch {
            keys: [key; 2],
            largest_error: binade.largest_error,
            mismatches: binade.mismatches,
        };
        let mut stretches: Vec<_> = self.finite_binades().filter(of_sign).map(single).collect();
        while let Some((first, gap)) = most_alike(&stretches)
            && (gap < ALIKE || stretches.len() > MOST_ROWS)
        {
            let second = stretches.remove(first + 1);
            stretches[first].join(second);
        }
        stretches
    }

    fn binade_table(&self) -> Vec<String> {
        let heading = ["inputs from", "to", "largest error in ULPs", "mismatches"];
        let mut rows = vec![heading.map(String::from).to_vec()];
        for stretch in [self.stretches(false), self.stretches(true)].concat() {
            rows.push(vec![
                show(self.ends(stretch.keys[0])[0], self.dtype),
                show(self.ends(stretch.keys[1])[1], self.dtype),
                show_figure(stretch.largest_error),
                stretch.mismatches.to_string(),
            ]);
        }
        table::lines(&rows)
    }

    /// A heading and a row for each example of a wrong special value, if there is one.
    pub(super) fn special_rows(&self) -> Option<Vec<Vec<String>>> {
        let count = self.accuracy.wrong_specials;
        if count == 0 {
            return None;
        }
        let mut rows = vec![vec![
            format!("wrong special values: {count}"),
            "expected".into(),
            "actual".into(),
        ]];
        for example in self.accuracy.special_examples.iter() {
            let row = [example.input, example.expected, example.actual];
            rows.push(row.map(|bits| show_with_bits(bits, self.dtype)).into());
        }
        Some(rows)
    }

    pub(super) fn largest_error(&self) -> String {
        let worst = self.accuracy.worst();
        format!(
            "largest error: {} ULPs from the exact value, at x = {}",
            show_figure(worst.largest_error),
            show_with_bits(worst.worst_input, self.dtype)
        )
    }

    /// What to do about the errors, and the rule that it introduces, if any.
    pub(super) fn advice(&self) -> (&'static str, Option<String>) {
        let rule = self.rule();
        let advice = if rule.is_some() {
            "the tightest rule that passes is:"
        } else if self.accuracy.mismatches() == 0 {
            "every result is correctly rounded, so it needs no rule"
        } else {
            "no limit allows a wrong NaN or infinity; if the kernel promises only a range, \
             sweep that with `--range`"
        };
        (advice, rule)
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.largest_error()];
        lines.extend(self.binade_table());
        match self.special_rows() {
            Some(rows) => lines.extend(table::lines(&rows)),
            None => lines.push("every special value is right".to_string()),
        }
        let (advice, rule) = self.advice();
        lines.push(advice.to_string());
        lines.extend(rule.as_deref().into_iter().flat_map(quoted_rule));
        lines
    }

    pub fn to_json(&self) -> Value {
        let element = |bits| json::element(self.dtype, bits);
        let binade = |(key, binade): (u64, &Binade)| {
            json!({
                "from": element(self.ends(key)[0]),
                "to": element(self.ends(key)[1]),
                "inputs": binade.inputs,
                "mismatches": binade.mismatches,
                "max_ulps": binade.largest_error,
                "input": element(binade.worst_input),
            })
        };
        let special = |it: &Example| {
            json!({
                "input": element(it.input),
                "expected": element(it.expected),
                "actual": element(it.actual),
            })
        };
        let examples = self.accuracy.special_examples.iter();
        let worst = self.accuracy.worst();
        json!({
            "max_ulps": worst.largest_error,
            "input": element(worst.worst_input),
            "bits": show_bits(worst.worst_input, self.dtype),
            "binades": Value::from_iter(self.finite_binades().map(binade)),
            "wrong_specials": self.accuracy.wrong_specials,
            "special_examples": Value::from_iter(examples.map(special)),
            "rule": self.rule(),
        })
    }
}
