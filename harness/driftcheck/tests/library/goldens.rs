use driftcheck::internals::bless::{Blessing, Kind};
use driftcheck::internals::document::Source;
use driftcheck::internals::suite::golden::{self, Goldens, Stored};
use driftcheck::internals::suite::{Case, NewCase};
use driftcheck_core::answer::Answer;
use driftcheck_core::draft::Draft;
use driftcheck_core::number::{FLOATS, INTEGERS};
use driftcheck_core::tensor::Tensor;
use proptest::prelude::*;

use crate::{Folder, QUANTIZE, assert_has, case};

/// Format 1, as released. Every later version must still read it and find it fresh.
const RELEASED: &str = include_str!("format-1.golden.toml");

fn problem(folder: &Folder) -> String {
    folder.load().unwrap().cases[0]
        .golden()
        .unwrap_err()
        .to_string()
}

#[test]
fn a_released_golden_is_still_fresh() {
    let folder = Folder::with(&[("cases/a.toml", QUANTIZE), ("golden/a.toml", RELEASED)]);
    assert_eq!(
        folder.load().unwrap().cases[0].golden().unwrap().tensors()[0].bytes(),
        [3, 5, 3, 127]
    );
}

#[test]
fn a_golden_that_cannot_be_trusted_names_the_mend() {
    let folder = Folder::with(&[("cases/a.toml", QUANTIZE)]);
    assert_has(
        &problem(&folder),
        &["missing", "driftcheck bless --exact a::ties"],
    );
    folder.write("golden/a.toml", RELEASED.replace("3 5 3", "3 4 3"));
    assert_has(
        &problem(&folder),
        &["not what the reference gives", "driftcheck bless"],
    );
    assert_has(
        &folder.bless()[0].to_string(),
        &["1 of 4 elements differ, by up to 1 step ([1] 4 -> 5)"],
    );
    folder.write("cases/a.toml", QUANTIZE.replace("0.75", "0.8"));
    assert_has(
        &problem(&folder),
        &["the case has changed", "driftcheck bless"],
    );
}

#[test]
fn every_truncation_and_a_newer_format_are_refused() {
    let parse = |text: &str| golden::parse(&Source::new("g", text.to_string()));
    assert!((0..RELEASED.len() - 1).all(|length| parse(&RELEASED[..length]).is_err()));
    assert_has(
        &parse(&RELEASED.replace("format = 1", "format = 2"))
            .unwrap_err()
            .to_string(),
        &["g:2:", "newer format"],
    );
    assert_has(
        &parse(&RELEASED.replace(" 127", ""))
            .unwrap_err()
            .to_string(),
        &["hold 3 elements"],
    );
}

#[test]
fn one_changed_element_changes_one_short_line() {
    let custom = |last| {
        format!(
            "[[case]]\n\
             name = 'a'\n\
             op = 'custom.a'\n\
             outputs.y = {{ dtype = 'f64', data = [{}{last}] }}",
            "-1.2345678901234567e-100, ".repeat(2000)
        )
    };
    let folder = Folder::with(&[("cases/a.toml", &custom(1))]);
    folder.bless();
    let before = folder.read("golden/a.toml");
    folder.write("cases/a.toml", custom(2));
    folder.bless();
    let after = folder.read("golden/a.toml");
    let line_pairs = before.lines().zip(after.lines());
    assert_eq!(line_pairs.filter(|(old, new)| old != new).count(), 1);
    assert!(before.lines().all(|line| line.len() <= 100));
}

#[test]
fn a_large_golden_is_a_digest_that_is_still_checked() {
    let folder = Folder::with(&[(
        "cases/a.toml",
        &QUANTIZE.replace(
            "data = [0.25, 0.75, -0.25, inf]",
            "shape = [50000], generate = 'ramp'",
        ),
    )]);
    folder.bless();
    let stored = folder.read("golden/a.toml");
    assert!(
        stored.lines().count() < 20 && stored.contains("min -128, max 127"),
        "{stored}"
    );
    assert_eq!(
        folder.load().unwrap().cases[0].golden().unwrap().tensors()[0].len(),
        50_000
    );
    folder.write(
        "golden/a.toml",
        stored.replace("\ndigest = \"", "\ndigest = \"0"),
    );
    assert_has(&problem(&folder), &["not what the reference gives"]);
}

#[test]
fn a_contradicted_pin_is_never_blessed() {
    let folder = Folder::with(&[(
        "cases/a.toml",
        &format!("{QUANTIZE}outputs.y = {{ dtype = 'i8', data = [4, 5, 3, 127] }}"),
    )]);
    assert_has(
        &folder.bless()[0].to_string(),
        &["FAILED", "pins y[0] = 4, but the reference gives 3"],
    );
    assert!(!folder.0.path().join("golden/a.toml").exists());
}

#[test]
fn only_a_whole_blessing_removes_what_has_no_case() {
    let folder = Folder::with(&[
        ("cases/a.toml", &QUANTIZE.replace("ties", "new")),
        ("golden/a.toml", RELEASED),
        ("golden/gone.toml", RELEASED),
    ]);
    let suite = folder.load().unwrap();
    let kinds = |only, check| {
        let blessing = Blessing {
            suite: &suite,
            only,
            check,
        };
        let changes = blessing.run(&mut |_| Ok(None)).unwrap();
        Vec::from_iter(changes.iter().map(|change| change.kind))
    };
    assert_eq!(kinds(Some(&|_: &Case| true), false), [Kind::Added]);
    assert_eq!(kinds(None, true), [Kind::Removed, Kind::Removed]);
    assert_has(&folder.read("golden/a.toml"), &["\"ties\"", "\"new\""]);
    assert_eq!(kinds(None, false), [Kind::Removed, Kind::Removed]);
    assert!(
        !folder.read("golden/a.toml").contains("ties")
            && !folder.0.path().join("golden/gone.toml").exists()
    );
}

#[test]
fn blessings_at_once_keep_each_others_entries() {
    let toml: String = (0..8)
        .map(|number| QUANTIZE.replace("ties", &format!("c{number}")))
        .collect();
    let folder = Folder::with(&[("cases/a.toml", &toml)]);
    let suite = &folder.load().unwrap();
    std::thread::scope(|scope| {
        for own in &suite.cases {
            scope.spawn(move || {
                Blessing {
                    suite,
                    only: Some(&|case| case.id == own.id),
                    check: false,
                }
                .run(&mut |_| Ok(None))
                .unwrap()
            });
        }
    });
    assert!(
        folder
            .load()
            .unwrap()
            .cases
            .iter()
            .all(|case| case.golden().is_ok())
    );
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn goldens_and_drafts_keep_every_bit(
        dtype in prop::sample::select([&FLOATS[..], &INTEGERS[2..]].concat()),
        bits in prop::collection::vec(any::<u64>(), 0..20),
        name in "[^:\\p{C}]{1,12}",
    ) {
        let tensor = Tensor::from_bits(dtype, &[bits.len()], |index| bits[index]);
        let spec = driftcheck_core::spec::Spec::new("y", dtype, tensor.shape());
        let draft = Draft { op: "custom.a".into(), ..Draft::default() };
        let pinned = vec![(spec, tensor.clone())];
        let draft = NewCase { name: name.clone(), draft, pinned, ..NewCase::default() };
        let written = case(&draft.to_toml());
        prop_assert_eq!(written.pins.outputs[0].as_ref().unwrap().bytes(), tensor.bytes());

        let answer = Answer::from(tensor);
        let goldens = Goldens::from([(name.clone(), Stored::new(&written, &answer))]);
        let read_back = golden::parse(&Source::new("g", golden::to_toml(&goldens))).unwrap();
        prop_assert!(read_back[&name].answer(&written).unwrap().equals(&answer));
    }
}
