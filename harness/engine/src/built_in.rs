//! The hard inputs that come with driftcheck. `init` copies them, and `probe` runs them.

use std::collections::BTreeMap;

use driftcheck_core::ops::OPS;
use include_dir::{Dir, include_dir};

static CASES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/cases");

/// The text of `cases/<op>.toml`, for each op.
pub fn built_in_cases() -> BTreeMap<&'static str, &'static str> {
    let cases_of = |op: &str| CASES.get_file(format!("{op}.toml"))?.contents_utf8();
    OPS.iter()
        .filter_map(|op| Some((op.name, cases_of(op.name)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_op_has_built_in_cases() {
        let cases = built_in_cases();
        for op in OPS.iter() {
            assert!(
                cases.contains_key(op.name),
                "cases/{}.toml is missing",
                op.name
            );
        }
    }
}
