//! A chosen rule, or the reason why there is none, in words. Every command that offers rules uses
//! these.

use driftcheck::DType;
use driftcheck_cause::rules::{Choices, ErrorKind, Grounds, Objection, Reach, Rule, Spoiler};
use driftcheck_cause::{Bug, Cause, Domain, Excess, Way};
use driftcheck_core::number::text::show;
use driftcheck_core::wording::count;
use driftcheck_engine::new_rule::{NewRule, RuleScope};
use itertools::Itertools;

use super::behaviour::{cause_in_words, in_order_of, path_in_words};
use crate::terminal::quoted_rule;

/// What the kernel was shown to do.
pub fn reason(rule: &Rule, op: &str) -> String {
    let mut sentences = Vec::new();
    match &rule.grounds {
        Grounds::Cause(cause) => sentences.extend(cause_sentences(cause)),
        Grounds::Measured {
            kind, way, granted, ..
        } => {
            if let Some(behaves_as) = &rule.allows.behaves_as {
                sentences.push(format!("The kernel {}.", in_order_of(behaves_as, granted)));
            }
            if rule.allows.limits.given().next().is_some() {
                sentences.push(size_of_errors(*kind, *way, op));
            } else if rule.allows_nothing() {
                sentences.push("On ordinary inputs, the kernel follows the definition.".into());
            }
        }
        Grounds::Varies => sentences.push(
            "Its results vary between runs or with their surroundings, by no more than a plain kernel's rounding.".into(),
        ),
        Grounds::HardCases => sentences.push(
            "These cases have hard inputs, on which a plain kernel's errors are as large.".into(),
        ),
        Grounds::Overflow => sentences.push(
            "In these cases a partial sum can overflow, and the kernel gives what that would."
                .into(),
        ),
    }
    if rule.allows.limits.ignore_zero_sign {
        sentences.push("It gives some zeros the wrong sign.".to_string());
    }
    sentences.join(" ")
}

fn cause_sentences(cause: &Cause) -> Vec<String> {
    let mut sentences = vec![format!("The kernel {}.", cause_in_words(cause))];
    if let Some(rival) = cause.rivals.first() {
        sentences.push(format!(
            "Or it {}; no input was found that tells.",
            path_in_words(rival)
        ));
    }
    sentences.extend(domain_in_words(cause.domain).map(String::from));
    sentences
}

/// What a cause leaves out, if anything.
pub fn domain_in_words(domain: Domain) -> Option<&'static str> {
    match domain {
        Domain::Everything => None,
        Domain::WithoutNans => {
            Some("That leaves out cases with a NaN, where the cause is unknown.")
        }
        Domain::Ordinary => Some(
            "That leaves out cases with very large, very small or special values, \
             where the cause is unknown.",
        ),
    }
}

fn size_of_errors(kind: ErrorKind, way: Way, op: &str) -> String {
    match (kind, way) {
        (_, Way::Form(form)) => format!("It is as near to {} as a usual approximation.", form.name),
        (ErrorKind::Function, _) => format!("It is as near to {op} as a usual approximation."),
        (ErrorKind::Sum, _) => {
            "Its errors are no larger than those of a plain kernel that rounds as it adds. \
             Its order is unknown."
                .into()
        }
        (ErrorKind::Steps, _) => {
            "Its errors are no larger than those of a plain kernel that rounds each step.".into()
        }
        (ErrorKind::Rounding, _) => {
            "Its errors are no larger than another way to round gives. The cause is unknown.".into()
        }
    }
}

/// Why the rule allows more than its cases need, if it does.
pub fn headroom(rule: &Rule) -> &'static str {
    match rule.grounds {
        Grounds::Varies => "Another run may go further.",
        _ => "It also covers ordinary inputs that these cases do not have.",
    }
}

/// What speaks for the rule.
pub fn evidence(rule: &Rule) -> String {
    match &rule.grounds {
        Grounds::Cause(cause) => {
            let inputs = count(cause.confirmed_on.unwrap_or(0), "new input");
            format!("The cause was confirmed on {inputs}.")
        }
        Grounds::Measured { inputs: 0, .. } => {
            "The cause is unknown, so it allows what the cases show. \
             Other inputs may need more."
                .into()
        }
        Grounds::Measured { inputs, .. } => format!(
            "The cause is unknown, so it allows what the cases and {} show. It rejects spoiled results.",
            count(*inputs, "new input")
        ),
        Grounds::Varies => {
            "The same input gave different answers: the result varies between runs.".into()
        }
        Grounds::HardCases | Grounds::Overflow => {
            "The rule for ordinary inputs is not widened for these.".into()
        }
    }
}

pub fn objection_in_words(objection: &Objection) -> String {
    match objection {
        Objection::Bug(bug) => bug_in_words(bug),
        Objection::TooFar(excess) => too_far_in_words(excess),
        Objection::HardInputs => "The cause is unknown. On these hard inputs it is too far off \
             for a plain kernel, or for a limit that checks anything.".into(),
        Objection::WouldPass(spoiler) => {
            let spoiled = match spoiler {
                Spoiler::Negated => "negated",
                Spoiler::Zeroed => "all zero",
                Spoiler::Halved => "halved",
                Spoiler::Scaled => "a few percent too large",
                Spoiler::ShortOfATerm => "short of a term",
            };
            format!(
                "The cause is unknown, and the limit that it needs would also pass results that are {spoiled}."
            )
        }
        Objection::Decision => "The kernel and the golden disagree on whether to refuse, and the cause is unknown.".into(),
        Objection::Untried => "The cause is unknown, and the kernel failed on the new inputs that a limit is tried on.".into(),
    }
}

pub fn too_far_in_words(excess: &Excess) -> String {
    format!(
        "It is too far off for a plain kernel of its type: {}.",
        excess_in_words(excess)
    )
}

pub fn bug_in_words(bug: &Bug) -> String {
    match bug {
        Bug::Named => "That is a bug, and not another way to round.".into(),
        Bug::Found => "The findings show a bug.".into(),
        Bug::Blank => "That is a bug: nearly every wrong output is unwritten or zero.".into(),
        Bug::TooFar(excess) => format!(
            "That is a bug, since it is too far off for any rounding: {}.",
            excess_in_words(excess)
        ),
        Bug::Crash(account) => {
            let account = account.lines().next().unwrap_or_default();
            format!("That is a bug: on an ordinary input, {account}")
        }
    }
}

fn excess_in_words(excess: &Excess) -> String {
    let Excess {
        case,
        output,
        dtype,
        ..
    } = excess;
    let mut place = case.clone();
    if !excess.input_shapes.is_empty() {
        let mut shapes = excess.input_shapes.iter().map(|shape| format!("{shape:?}"));
        place += &format!(", with inputs of {}", shapes.join(" and "));
    }
    match excess.element {
        Some((index, [golden, actual])) => format!(
            "in {place}, element {index} of {output} is {} and not {}",
            show(actual, *dtype),
            show(golden, *dtype)
        ),
        None => format!("see {place}"),
    }
}

/// Rules that are printed for a person to paste.
pub struct Suggestion<'a> {
    pub kernel: &'a str,
    pub op: &'a str,
    pub choices: &'a Choices,
    /// What every rule has to say. If it lists cases, no rule reaches further.
    pub scope: &'a RuleScope,
    pub declined_dtypes: &'a [DType],
    /// Whether to offer rules for types that the suite has no case of.
    pub is_for_every_type: bool,
}

impl Suggestion<'_> {
    /// The tables, with an empty line between them.
    pub fn text(&self) -> Option<String> {
        let is_of_use = |rule: &&Rule| {
            let is_wide = self.is_for_every_type && rule.reach != Reach::Cases;
            !rule.allows_nothing() && (is_wide || !rule.cases.is_empty())
        };
        let rules = self.choices.rules.iter().filter(is_of_use);
        let tables: Vec<String> = rules.map(|rule| self.table(rule)).collect();
        (!tables.is_empty()).then(|| tables.join("\n\n"))
    }

    fn table(&self, rule: &Rule) -> String {
        let mut scope = self.scope.clone();
        if rule.reach == Reach::Cases || scope.cases.is_some() {
            scope.cases = Some(rule.cases.clone());
        } else if rule.reach == Reach::Types {
            scope.dtypes = Some(rule.dtypes.clone());
            scope.unsupported = self
                .declined_dtypes
                .iter()
                .any(|dtype| rule.dtypes.contains(dtype));
        } else {
            scope.unsupported = !self.declined_dtypes.is_empty();
        }
        let table = NewRule {
            kernel: self.kernel,
            op: self.op,
            scope: &scope,
            allows: rule.allows.clone(),
            reason: reason(rule, self.op),
            headroom: rule.has_headroom.then(|| headroom(rule)),
        };
        table.to_string()
    }

    /// The rules, and why some cases get none. A bug has been told with its cause.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for refusal in &self.choices.refusals {
            let is_told = matches!(refusal.why, Objection::Bug(_) | Objection::TooFar(_));
            if refusal.cases.is_empty() && !self.is_for_every_type {
                continue;
            }
            let subject = match &refusal.cases[..] {
                [] => format!("outputs of {}", refusal.dtypes.iter().join(", ")),
                [only] => only.clone(),
                several => count(several.len(), "case"),
            };
            lines.push(match is_told {
                true => format!("no rule for {subject}"),
                false => format!(
                    "no rule for {subject}. {}",
                    objection_in_words(&refusal.why)
                ),
            });
        }
        if let Some(text) = self.text() {
            lines.push("if that is intended, the rule is:".to_string());
            lines.extend(quoted_rule(&text));
        }
        lines
    }
}
