//! Feeds each input to every parser that this project wrote itself. None may panic, and what they
//! accept must read back the same.

#![no_main]

use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::document::Source;
use driftcheck::internals::kernel::Request;
use driftcheck::internals::kernel::protocol::{Greeting, read_returns};
use driftcheck::internals::suite::{golden, read_cases};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::number::{FLOATS, INTEGERS, text};
use driftcheck_core::spec::Spec;

fn numbers(word: &str) {
    for dtype in FLOATS.into_iter().chain(INTEGERS) {
        let Ok(bits) = text::parse(word, dtype) else {
            continue;
        };
        assert!(
            dtype.decode(bits).is_nan() || text::parse(&text::show(bits, dtype), dtype) == Ok(bits)
        );
    }
}

fn files(text: &str) {
    let source = Source::new("fuzz.toml", text.to_string());
    let _ = golden::parse(&source);
    // Long numbers in a shape only make valid cases that are slow.
    let is_small = |shape: &str| {
        shape
            .split(']')
            .next()
            .is_some_and(|dims| dims.matches(char::is_numeric).count() <= 4)
    };
    if text.split("shape").skip(1).all(is_small) && !text.contains("vary") {
        for case in
            read_cases(&source, "fuzz", Path::new("/nonexistent"), &|_| true).unwrap_or_default()
        {
            for behaviour in case.behaviours() {
                case.compute(&Behaviours::of([behaviour]));
            }
            case.own_answer();
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Greeting::read(&mut &*bytes);
    let _ = read_returns(
        &mut &*bytes,
        &Request {
            outputs: vec![Spec::new("y", DType::F32, &[2])],
            ..Request::default()
        },
        &mut Vec::new(),
        |_| (),
    );
    if let Ok(text) = str::from_utf8(bytes) {
        numbers(text);
        files(text);
    }
});
