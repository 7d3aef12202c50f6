//! JUnit XML: a test suite for each profile, and a test for each trial.

use std::io;

use driftcheck::internals::trial::{Status, Trial};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use super::{Report, partial, visible};
use crate::records::Run;

type Xml = Writer<Vec<u8>>;

struct Test {
    name: String,
    /// The element that says why it did not pass.
    fault: Option<&'static str>,
    kind: &'static str,
    message: String,
    account: String,
}

impl Test {
    fn of(trial: &Trial<'_>, report: &Report<'_>) -> Self {
        let status = trial.verdict.status;
        let (fault, account) = match status {
            Status::Exact => (None, String::new()),
            Status::Tolerated | Status::KnownFailure => (None, allowed(trial)),
            Status::Unsupported => (Some("skipped"), allowed(trial)),
            Status::Failed => (Some("failure"), trial.describe(report.rerun())),
            Status::Crashed | Status::TimedOut => (Some("error"), trial.describe(report.rerun())),
        };
        Self {
            name: trial.name(),
            fault,
            kind: status.name(),
            message: trial.headline(),
            account,
        }
    }

    /// Something that went unchecked.
    fn gap(kind: &'static str, message: String, fault: &'static str) -> Self {
        Self {
            name: message.clone(),
            fault: Some(fault),
            kind,
            message,
            account: String::new(),
        }
    }

    fn write(&self, xml: &mut Xml, profile: &str) -> io::Result<()> {
        let test = element(
            xml,
            "testcase",
            &[("name", &self.name), ("classname", profile)],
        );
        if self.fault.is_none() && self.account.is_empty() {
            return test.write_empty().map(drop);
        }
        let inner = |xml: &mut Xml| {
            let account = match self.fault {
                Some(fault @ "skipped") => element(xml, fault, &[("message", &self.message)]),
                Some(fault) => element(
                    xml,
                    fault,
                    &[("type", self.kind), ("message", &self.message)],
                ),
                None => element(xml, "system-out", &[]),
            };
            account
                .write_text_content(BytesText::new(&visible(&self.account)))
                .map(drop)
        };
        test.write_inner_content(inner).map(drop)
    }
}

/// Why a trial that is not exact passes.
fn allowed(trial: &Trial<'_>) -> String {
    let rules = trial
        .rules
        .iter()
        .flatten()
        .map(|rule| format!("\n{}: {} ({})", rule.place, rule.allows, rule.reason));
    format!(
        "{}: {}{}",
        trial.verdict.status.name(),
        trial.headline(),
        rules.collect::<String>()
    )
}

fn tests(run: &Run<'_>, report: &Report<'_>) -> Vec<Test> {
    let if_partial = if report.is_strict {
        "failure"
    } else {
        "skipped"
    };
    (run.trials.iter().map(|trial| Test::of(trial, report)))
        .chain(
            run.missing_ops
                .iter()
                .map(|cause| Test::gap("missing_op", cause.clone(), "failure")),
        )
        .chain(partial(run).map(|cause| Test::gap("partial", cause, if_partial)))
        .collect()
}

fn element<'a>(
    xml: &'a mut Xml,
    name: &'static str,
    attributes: &[(&str, &str)],
) -> ElementWriter<'a, Vec<u8>> {
    attributes
        .iter()
        .fold(xml.create_element(name), |tag, &(key, text)| {
            tag.with_attribute((key, &*visible(text)))
        })
}

fn with_totals<'a, 't>(
    tag: ElementWriter<'a, Vec<u8>>,
    tests: impl Iterator<Item = &'t Test> + Clone,
) -> ElementWriter<'a, Vec<u8>> {
    let with = |fault| {
        tests
            .clone()
            .filter(|test| test.fault == Some(fault))
            .count()
    };
    [
        ("tests", tests.clone().count()),
        ("failures", with("failure")),
        ("errors", with("error")),
        ("skipped", with("skipped")),
    ]
    .into_iter()
    .fold(tag, |tag, (key, total)| {
        tag.with_attribute((key, &*total.to_string()))
    })
}

fn write_suite(xml: &mut Xml, run: &Run<'_>, tests: &[Test]) -> io::Result<()> {
    let properties = |xml: &mut Xml| {
        run.environment.iter().try_for_each(|(name, value)| {
            element(xml, "property", &[("name", name), ("value", value)])
                .write_empty()
                .map(drop)
        })
    };
    let inner = |xml: &mut Xml| {
        element(xml, "properties", &[]).write_inner_content(properties)?;
        tests
            .iter()
            .try_for_each(|test| test.write(xml, &run.profile.name))
    };
    with_totals(
        element(xml, "testsuite", &[("name", &run.profile.name)]),
        tests.iter(),
    )
    .write_inner_content(inner)
    .map(drop)
}

fn write(xml: &mut Xml, report: &Report<'_>) -> io::Result<()> {
    let suites: Vec<Vec<Test>> = report.runs.iter().map(|run| tests(run, report)).collect();
    let inner = |xml: &mut Xml| {
        report
            .runs
            .iter()
            .zip(&suites)
            .try_for_each(|(run, tests)| write_suite(xml, run, tests))
    };
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    with_totals(
        element(xml, "testsuites", &[("name", "driftcheck")]),
        suites.iter().flatten(),
    )
    .write_inner_content(inner)
    .map(drop)
}

pub fn render(report: &Report<'_>) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    write(&mut xml, report).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n"
}
