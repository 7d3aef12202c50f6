//! The text of a line of source, and whether an instruction can have come from it.
//!
//! A compiler that moves or merges an instruction gives it the line of a neighbour, such as a load or an `if`.

use itertools::Itertools;

use super::flow::Operation;
use super::instruction::Family;
use super::symbols::SourceLine;

const KEYWORDS: [&str; 6] = ["if", "for", "while", "switch", "return", "sizeof"];
const MOST_LINES_APART: usize = 3;
const ASSEMBLY_EXTENSIONS: [&str; 3] = ["s", "S", "asm"];

impl SourceLine {
    /// `None` if the file is not here.
    pub fn text(&self) -> Option<String> {
        let file = std::fs::read(&self.file).ok()?;
        let text = file
            .split(|&byte| byte == b'\n')
            .nth((self.line as usize).checked_sub(1)?)?;
        Some(String::from_utf8_lossy(text).trim().to_string())
    }

    /// Whether the two are so near, with no `#if` or `#else` between, that a build with one has both.
    pub fn is_beside(&self, other: &Self) -> bool {
        let mut between = self.line.min(other.line)..self.line.max(other.line);
        let is_plain = |line| {
            Self {
                line,
                ..self.clone()
            }
            .text()
            .is_some_and(|text| !text.starts_with('#'))
        };
        self.file == other.file && between.len() <= MOST_LINES_APART && between.all(is_plain)
    }

    /// Whether it has nothing from which an instruction that did `operation` could be made.
    pub fn lacks(&self, operation: &Operation) -> bool {
        let (family, has_floats) = (
            operation.family,
            operation.values().any(|value| value.dtype.is_float()),
        );
        let is_assembly = ASSEMBLY_EXTENSIONS
            .iter()
            .any(|&known| self.file.extension() == Some(known.as_ref()));
        !is_assembly
            && self
                .text()
                .is_some_and(|text| !may_give(&text, family, has_floats))
    }
}

/// A call, a macro or inline assembly may do anything.
fn is_opaque(text: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let pieces = text.chars().chunk_by(|&letter| is_in_name(letter));
    let pieces = Vec::from_iter(
        pieces
            .into_iter()
            .map(|(_, piece)| String::from_iter(piece)),
    );
    let is_called = |(name, after): (&String, &String)| {
        name.starts_with(is_in_name)
            && !KEYWORDS.contains(&name.as_str())
            && after.trim_start_matches([' ', '!', '>']).starts_with('(')
    };
    let is_macro = |name: &String| {
        name.len() > 1 && name.starts_with(char::is_uppercase) && *name == name.to_uppercase()
    };
    pieces
        .iter()
        .any(|name| is_macro(name) || name.contains("asm"))
        || pieces.iter().tuple_windows().any(is_called)
}

fn may_give(text: &str, family: Family, has_floats: bool) -> bool {
    let code = text.split("//").next().unwrap_or_default();
    let code = ["++", "--", "->"]
        .iter()
        .fold(code.to_string(), |code, step| code.replace(step, " "));
    let has = |signs: &str| code.contains(|letter| signs.contains(letter));
    let has_any = |words: &[&str]| words.iter().any(|word| code.contains(word));
    let assigns = || {
        ["==", "!=", "<=", ">="]
            .iter()
            .fold(code.clone(), |code, test| code.replace(test, " "))
            .contains('=')
    };
    is_opaque(&code)
        || match family {
            Family::Sum | Family::Fused => has("+-*/"),
            Family::Product
            | Family::Quotient
            | Family::Estimate
            | Family::Refinement
            | Family::Root => has("*/"),
            Family::Compare | Family::Mask | Family::Minimum | Family::Maximum => {
                has("<>!?") || has_any(&["==", "if", "while", " as "])
            }
            // A conversion needs no sign of its own.
            Family::Round | Family::ToInteger | Family::ToFloat => {
                assigns() || has_any(&["return", " as ", ")("]) || !has_any(&["if ", "if("])
            }
            Family::Integer if has_floats => {
                has("&|^~?") || has_any(&["<<", ">>", "+=", "-=", " + ", " - "])
            }
            Family::Integer => has("+-*/%&|^~<>!?") || assigns() || has_any(&[" as ", "return ("]),
        }
}

#[test]
fn a_line_is_doubted_only_if_it_has_nothing_that_gives_the_instruction() {
    for (text, family, expected) in [
        ("if (w[i] > -0.5f) {", Family::Product, false),
        ("float v = t[i], u = p->gap;", Family::Compare, false),
        ("} else if (w[i] > -0.5f) {", Family::ToFloat, false),
        ("return v; // a & b", Family::Integer, false),
        ("for (int i = 0; i < n; i++) {", Family::Sum, false),
        ("y[i] = v;", Family::Integer, false),
        ("bits &= mask;", Family::Integer, true),
        ("sum += a[i];", Family::Fused, true),
        ("codes[i] = v;", Family::ToInteger, true),
        ("v = vmulq_f32 (a, b);", Family::Product, true),
        ("let v = step!(v);", Family::Product, true),
        ("v = scaled<float>(v);", Family::Product, true),
        ("NEXT_STEP;", Family::Estimate, true),
        ("__asm__ volatile", Family::Estimate, true),
    ] {
        assert_eq!(may_give(text, family, true), expected, "{text}");
    }
}
