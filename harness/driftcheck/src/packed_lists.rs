//! A fast path for reading case files, most of whose bytes are lists of plain numbers.
//!
//! The TOML parser spends several allocations and a few hundred nanoseconds on each item of a list.
//! So each one-line `data = [1, 2.5]` is disguised as the string `data = '1, 2.5'`, of the same
//! length, and whoever reads a tensor splits that string. The search for such lists knows nothing
//! of TOML, and may hit a comment or a parameter. The result therefore counts only if there was no
//! error and every list was read as a tensor. Otherwise the file is read plainly.

use std::sync::atomic::{AtomicBool, Ordering};

const OPENING: &str = "data = [";

/// The lists that were disguised in one text.
#[derive(Default)]
pub struct PackedLists(Vec<PackedList>);

struct PackedList {
    /// Where its opening bracket was.
    offset: usize,
    length: usize,
    was_read: AtomicBool,
}

impl PackedLists {
    /// The text with its lists disguised. `None` if it has none, or if a `"$name"` could put one to
    /// two uses.
    pub fn pack(text: &str) -> Option<(String, Self)> {
        if text.contains('$') {
            return None;
        }
        let mut packed = String::with_capacity(text.len());
        let mut lists = Vec::new();
        for (at, _) in text.match_indices(OPENING) {
            let first = at + OPENING.len();
            let Some((bytes, length)) = measure_numbers(&text.as_bytes()[first..]) else {
                continue;
            };
            let offset = first - 1;
            packed += &text[packed.len()..offset];
            packed.extend(["'", &text[first..first + bytes], "'"]);
            lists.push(PackedList {
                offset,
                length,
                was_read: AtomicBool::new(false),
            });
        }
        if lists.is_empty() {
            return None;
        }
        packed += &text[packed.len()..];
        Some((packed, Self(lists)))
    }

    /// The length of the list that was at `offset`, if one was. It then counts as read.
    pub fn read(&self, offset: usize) -> Option<usize> {
        let at = self
            .0
            .binary_search_by_key(&offset, |list| list.offset)
            .ok()?;
        self.0[at].was_read.store(true, Ordering::Relaxed);
        Some(self.0[at].length)
    }

    pub fn were_all_read(&self) -> bool {
        self.0
            .iter()
            .all(|list| list.was_read.load(Ordering::Relaxed))
    }
}

/// If `text` starts with plain numbers separated by `, ` and then `]`: the bytes before the
/// bracket, and the count.
fn measure_numbers(text: &[u8]) -> Option<(usize, usize)> {
    let mut rest = text;
    for count in 1.. {
        match after_number(rest)? {
            [b',', b' ', next @ ..] => rest = next,
            end @ [b']', ..] => return Some((text.len() - end.len(), count)),
            _ => break,
        }
    }
    None
}

/// What follows a decimal number that TOML and the number parser are sure to read alike.
fn after_number(text: &[u8]) -> Option<&[u8]> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    // TOML allows no leading zero.
    let mut rest = match unsigned {
        [b'0', rest @ ..] => rest,
        _ => after_digits(unsigned)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    if let [b'e', b'+' | b'-', exponent @ ..] | [b'e', exponent @ ..] = rest {
        rest = after_digits(exponent)?;
    }
    // To TOML the integer -0 is 0, and to the number parser it is a negative zero.
    let number = &text[..text.len() - rest.len()];
    (number != b"-0").then_some(rest)
}

fn after_digits(text: &[u8]) -> Option<&[u8]> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (digits > 0).then(|| &text[digits..])
}
