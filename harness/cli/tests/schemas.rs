//! The keys in docs/schemas are those that the code takes. `ci/install` validates the bundled files against them.

mod support;

use std::collections::BTreeSet;

use driftcheck::internals::suite::Suite;

use serde_json::Value;
use support::{Folder, checkout};

type Names = BTreeSet<String>;

fn at(schema: &str, pointer: &str) -> Value {
    let text =
        std::fs::read_to_string(checkout().join(format!("docs/schemas/{schema}.schema.json")))
            .unwrap();
    let whole: Value = serde_json::from_str(&text).unwrap();
    whole
        .pointer(pointer)
        .unwrap_or_else(|| panic!("the {schema} schema has no {pointer}"))
        .clone()
}

fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> Names {
    names.into_iter().map(String::from).collect()
}

/// A table's keys, or a list's items.
fn listed(value: &Value) -> Names {
    match value {
        Value::Object(table) => table.keys().cloned().collect(),
        list => names(
            list.as_array()
                .into_iter()
                .flatten()
                .map(|item| item.as_str().unwrap()),
        ),
    }
}

/// The names that the code offers in place of the unknown one in `text`.
fn offered(schema: &str, text: &str) -> Names {
    let suite = Folder::empty();
    let file = match schema {
        "case" => "cases/a.toml",
        "profile" => "arch-configs/a.toml",
        _ => "driftcheck.toml",
    };
    suite.write(file, text.replace('?', "qqqqqqq"));
    let cause = Suite::load(&suite.path(""))
        .err()
        .unwrap()
        .problems
        .remove(0)
        .cause;
    names(
        cause
            .split_once("expected one of ")
            .unwrap_or_else(|| panic!("{text}: {cause}"))
            .1
            .split(", "),
    )
}

#[test]
fn keys_and_choices_are_the_codes() {
    let case = |op: &str, rest: &str| format!("[[case]]\nname = 'a'\nop = '{op}'\n{rest}");
    let custom = |rest: &str| case("custom.a", rest);
    let quantize = case(
        "quantize",
        "inputs.x = { dtype = 'f32', data = [1] }\nparams.output.? = 1",
    );
    for (schema, pointer, text) in [
        ("case", "/properties", "? = 1"),
        ("case", "/definitions/case/properties", &custom("? = 1")),
        (
            "case",
            "/definitions/case/properties/golden_from/properties",
            &custom("golden_from.? = 1\nrefused = 'a'"),
        ),
        (
            "case",
            "/definitions/input/properties",
            &custom("inputs.x.? = 1"),
        ),
        (
            "case",
            "/definitions/output/properties",
            &custom("outputs.y.? = 1"),
        ),
        ("case", "/definitions/output_param/properties", &quantize),
        (
            "case",
            "/definitions/dtype/anyOf/0/enum",
            &custom("inputs.x.dtype = '?'"),
        ),
        (
            "case",
            "/definitions/input/properties/generate/anyOf/0/enum",
            &custom("inputs.x = { dtype = 'f32', shape = [], generate = '?' }"),
        ),
        ("profile", "/properties", "? = 1"),
        ("profile", "/properties/cargo/properties", "cargo.? = 1"),
        (
            "profile",
            "/definitions/driver/properties",
            "[[driver]]\n? = 1",
        ),
        ("profile", "/definitions/skip/properties", "[[skip]]\n? = 1"),
        (
            "profile",
            "/definitions/rule/properties",
            "[[tolerance]]\n? = 1",
        ),
        (
            "profile",
            "/definitions/split/properties",
            "[[tolerance]]\nbehaves_as.? = 1",
        ),
        (
            "profile",
            "/definitions/dtype/anyOf/0/enum",
            "[[tolerance]]\ndtype = '?'",
        ),
        (
            "profile",
            "/definitions/paths/properties",
            "[[tolerance]]\nbehaves_as = { when = 'rows == 1', ? = 1 }",
        ),
        (
            "profile",
            "/definitions/rule/properties/same_as/properties",
            "[[tolerance]]\nsame_as.? = 1",
        ),
        ("settings", "/properties", "? = 1"),
        (
            "settings",
            "/definitions/include/properties",
            "[[include]]\n? = 1",
        ),
        (
            "settings",
            "/definitions/accept/properties",
            "[[accept]]\n? = 1",
        ),
    ] {
        assert_eq!(
            listed(&at(schema, pointer)),
            offered(schema, text),
            "{schema} {pointer}"
        );
    }
}
