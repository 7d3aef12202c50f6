//! JUnit XML: a test suite for each profile, and a test for each trial.

use std::io;

use driftcheck::internals::trial::{Rerun, Status, Trial};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use super::shared::{Report, partial, visible};
use crate::records::Run;

type Xml = Writer<Vec<u8>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    Skipped,
    Failure,
    Error,
}

struct Test {
    name: String,
    outcome: Outcome,
    /// The `type` attribute of a failure or an error.
    kind: &'static str,
    message: String,
    details: String,
}

impl Test {
    fn of(trial: &Trial<'_>) -> Self {
        let account = || trial.describe(Rerun::Command(&[]));
        let status = trial.verdict.status;
        let (outcome, details) = match status {
            Status::Exact => (Outcome::Passed, String::new()),
            Status::Tolerated | Status::KnownFailure => (Outcome::Passed, why_allowed(trial)),
            Status::Unsupported => (Outcome::Skipped, why_allowed(trial)),
            Status::Failed => (Outcome::Failure, account()),
            Status::Crashed | Status::TimedOut => (Outcome::Error, account()),
        };
        Self {
            name: trial.name(),
            outcome,
            kind: status.name(),
            message: trial.headline(),
            details,
        }
    }

    /// A test that stands for something that went unchecked.
    fn gap(kind: &'static str, message: String, outcome: Outcome) -> Self {
        Self {
            name: message.clone(),
            outcome,
            kind,
            message,
            details: String::new(),
        }
    }

    fn write(&self, xml: &mut Xml, profile: &str) -> io::Result<()> {
        let attributes = [("name", self.name.as_str()), ("classname", profile)];
        let test = element(xml, "testcase", &attributes);
        if self.outcome == Outcome::Passed && self.details.is_empty() {
            test.write_empty()?;
        } else {
            test.write_inner_content(|xml| self.write_details(xml))?;
        }
        Ok(())
    }

    fn write_details(&self, xml: &mut Xml) -> io::Result<()> {
        let kind = ("type", self.kind);
        let message = ("message", self.message.as_str());
        let details = match self.outcome {
            Outcome::Passed => element(xml, "system-out", &[]),
            Outcome::Skipped => element(xml, "skipped", &[message]),
            Outcome::Failure => element(xml, "failure", &[kind, message]),
            Outcome::Error => element(xml, "error", &[kind, message]),
        };
        details.write_text_content(BytesText::new(&visible(&self.details)))?;
        Ok(())
    }
}

/// Why a trial that is not exact passes.
fn why_allowed(trial: &Trial<'_>) -> String {
    let mut text = format!("{}: {}", trial.verdict.status.name(), trial.headline());
    for rule in trial.rules.iter().flatten() {
        text += &format!("\n{}: {} ({})", rule.place, rule.allows, rule.reason);
    }
    text
}

fn tests(run: &Run<'_>, report: &Report<'_>) -> Vec<Test> {
    let mut tests = Vec::from_iter(run.trials.iter().map(Test::of));
    for cause in &run.missing_ops {
        tests.push(Test::gap("missing_op", cause.clone(), Outcome::Failure));
    }
    for cause in &run.driver_faults {
        tests.push(Test::gap("driver_fault", cause.clone(), Outcome::Failure));
    }
    if let Some(cause) = partial(run) {
        let outcome = if report.is_strict {
            Outcome::Failure
        } else {
            Outcome::Skipped
        };
        tests.push(Test::gap("partial", cause, outcome));
    }
    tests
}

fn element<'a>(
    xml: &'a mut Xml,
    name: &'static str,
    attributes: &[(&str, &str)],
) -> ElementWriter<'a, Vec<u8>> {
    let mut element = xml.create_element(name);
    for &(key, text) in attributes {
        element = element.with_attribute((key, &*visible(text)));
    }
    element
}

fn count<'a>(tests: impl IntoIterator<Item = &'a Test>, outcome: Outcome) -> String {
    let matching = tests.into_iter().filter(|test| test.outcome == outcome);
    matching.count().to_string()
}

fn write_properties(xml: &mut Xml, run: &Run<'_>) -> io::Result<()> {
    for (name, value) in &run.environment {
        element(xml, "property", &[("name", name), ("value", value)]).write_empty()?;
    }
    Ok(())
}

fn write_suite(xml: &mut Xml, run: &Run<'_>, tests: &[Test]) -> io::Result<()> {
    let attributes: [(&str, &str); 5] = [
        ("name", &run.profile.name),
        ("tests", &tests.len().to_string()),
        ("failures", &count(tests, Outcome::Failure)),
        ("errors", &count(tests, Outcome::Error)),
        ("skipped", &count(tests, Outcome::Skipped)),
    ];
    element(xml, "testsuite", &attributes).write_inner_content(|xml| {
        element(xml, "properties", &[]).write_inner_content(|xml| write_properties(xml, run))?;
        for test in tests {
            test.write(xml, &run.profile.name)?;
        }
        Ok(())
    })?;
    Ok(())
}

fn write(xml: &mut Xml, report: &Report<'_>) -> io::Result<()> {
    let suites: Vec<Vec<Test>> = report.runs.iter().map(|run| tests(run, report)).collect();
    let all_tests = || suites.iter().flatten();
    // JUnit's schema allows `skipped` on each `testsuite`, but not here.
    let attributes: [(&str, &str); 4] = [
        ("name", "driftcheck"),
        ("tests", &all_tests().count().to_string()),
        ("failures", &count(all_tests(), Outcome::Failure)),
        ("errors", &count(all_tests(), Outcome::Error)),
    ];
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    element(xml, "testsuites", &attributes).write_inner_content(|xml| {
        for (run, tests) in report.runs.iter().zip(&suites) {
            write_suite(xml, run, tests)?;
        }
        Ok(())
    })?;
    Ok(())
}

pub fn render(report: &Report<'_>) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    write(&mut xml, report).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n"
}
