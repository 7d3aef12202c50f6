//! Drawing a tree of additions.

use driftcheck_cause::order::Tree;
use itertools::Itertools;

/// A subtree that takes no more characters than this is written on one line.
const LONGEST_LINE: usize = 44;

pub fn lines(tree: &Tree) -> Vec<String> {
    let text = tree.to_string();
    let Tree::Sum(parts) = tree else {
        return vec![text];
    };
    let (last, earlier) = parts.split_last().expect("a sum has two parts or more");
    let is_chain = parts.iter().all(|part| matches!(part, Tree::Term(_)));
    if text.len() <= LONGEST_LINE || is_chain {
        return vec![text];
    }
    // Single terms that are added last, one by one, share a branch.
    let terms_at_end = parts
        .iter()
        .rev()
        .take_while(|part| matches!(part, Tree::Term(_)))
        .count();
    let (earlier, right) = if terms_at_end > 1 {
        let (earlier, terms) = parts.split_at(parts.len() - terms_at_end);
        (
            earlier,
            vec![terms.iter().map(Tree::to_string).join(", then ")],
        )
    } else {
        (earlier, lines(last))
    };
    let left = match earlier {
        [only] => lines(only),
        several => lines(&Tree::Sum(several.to_vec())),
    };
    let mut lines = vec!["+".to_string()];
    lines.extend(branch(&left, "├─ ", "│  "));
    lines.extend(branch(&right, "└─ ", "   "));
    lines
}

fn branch<'a>(lines: &'a [String], first: &'a str, later: &'a str) -> impl Iterator<Item = String> {
    let prefixes = std::iter::once(first).chain(std::iter::repeat(later));
    prefixes
        .zip(lines)
        .map(|(prefix, line)| format!("{prefix}{line}"))
}
