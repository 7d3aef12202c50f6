//! What a sweep found of a function's accuracy, in words.

use driftcheck::internals::sweep::Binade;
use driftcheck::internals::table;
use driftcheck_core::compare::{Allowance, Limits};
use driftcheck_core::number::text::{show, show_figure, show_with_bits};
use driftcheck_engine::new_rule::{NewRule, RuleScope};
use driftcheck_engine::sweep::{Earned, Measured};

use super::rule::objection_in_words;
use crate::terminal::quoted_rule;

/// The terminal shows stretches of binades, in at most this many rows for each sign.
const MOST_ROWS: usize = 8;
/// Stretches whose levels are nearer than this share a row, however few rows there are.
const ALIKE: f64 = 0.1;

pub struct AccuracyReport<'a> {
    pub measured: Measured<'a>,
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
    fn rule(&self, limits: Limits) -> String {
        let error = show_figure(self.measured.accuracy.worst().largest_error);
        let text = NewRule {
            kernel: self.kernel,
            op: self.op,
            scope: &self.scope,
            allows: Allowance {
                limits,
                ..Allowance::default()
            },
            reason: format!(
                "It is as near to {} as a usual approximation. On {}, its largest error is {error} ULPs.",
                self.op, self.swept
            ),
            headroom: Some(
                "The limit comes from a sweep, which tried inputs that the cases do not have.",
            ),
        };
        text.to_string()
    }

    /// Joins the neighbours whose errors are most alike, until few enough stretches are left.
    fn stretches(&self, is_negative: bool) -> Vec<Stretch> {
        let of_sign = |&(key, _): &(u64, &Binade)| {
            self.measured
                .dtype
                .decode(self.measured.ends(key)[0])
                .is_sign_negative()
                == is_negative
        };
        let single = |(key, binade): (u64, &Binade)| Stretch {
            keys: [key; 2],
            largest_error: binade.largest_error,
            mismatches: binade.mismatches,
        };
        let mut stretches: Vec<_> = self
            .measured
            .finite_binades()
            .filter(of_sign)
            .map(single)
            .collect();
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
                show(self.measured.ends(stretch.keys[0])[0], self.measured.dtype),
                show(self.measured.ends(stretch.keys[1])[1], self.measured.dtype),
                show_figure(stretch.largest_error),
                stretch.mismatches.to_string(),
            ]);
        }
        table::lines(&rows)
    }

    /// A heading and a row for each example of a wrong special value, if there is one.
    pub(super) fn special_rows(&self) -> Option<Vec<Vec<String>>> {
        let count = self.measured.accuracy.wrong_specials;
        if count == 0 {
            return None;
        }
        let mut rows = vec![vec![
            format!("wrong special values: {count}"),
            "expected".into(),
            "actual".into(),
        ]];
        for example in self.measured.accuracy.special_examples.iter() {
            let row = [example.input, example.expected, example.actual];
            rows.push(
                row.map(|bits| show_with_bits(bits, self.measured.dtype))
                    .into(),
            );
        }
        Some(rows)
    }

    pub(super) fn largest_error(&self) -> String {
        let worst = self.measured.accuracy.worst();
        format!(
            "largest error: {} ULPs from the exact value, at x = {}",
            show_figure(worst.largest_error),
            show_with_bits(worst.worst_input, self.measured.dtype)
        )
    }

    /// What to do about the errors, and the rule that it introduces, if any.
    pub(super) fn advice(&self) -> (String, Option<String>) {
        const PROMISES_A_RANGE: &str =
            "the kernel promises only a range, sweep that with `--range`";
        let advice = match self.measured.earned() {
            Earned::NoneNeeded => "every result is correctly rounded, so it needs no rule".into(),
            Earned::BeyondLimits => {
                format!("no limit allows a wrong NaN or infinity; if {PROMISES_A_RANGE}")
            }
            Earned::Refused(objection) => format!(
                "no rule is offered. {} If {PROMISES_A_RANGE}",
                objection_in_words(&objection)
            ),
            Earned::Limits(limits) => {
                return (
                    "the tightest rule that passes is:".into(),
                    Some(self.rule(limits)),
                );
            }
        };
        (advice, None)
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.largest_error()];
        lines.extend(self.binade_table());
        match self.special_rows() {
            Some(rows) => lines.extend(table::lines(&rows)),
            None => lines.push("every special value is right".to_string()),
        }
        let (advice, rule) = self.advice();
        lines.push(advice);
        lines.extend(rule.as_deref().into_iter().flat_map(quoted_rule));
        lines
    }
}
