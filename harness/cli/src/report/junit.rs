//! JUnit XML: a test suite for each profile, and a test for each trial. Sweeps and traces have a suite each.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::rc::Rc;

use driftcheck::internals::table::labelled;
use driftcheck::internals::trial::{Rerun, Status, Trial};
use driftcheck_engine::analysis::failure::Cause;
use driftcheck_engine::json::other::Brief;
use driftcheck_engine::records::Run;
use driftcheck_engine::results::Standing;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use super::beyond_trials;
use super::failure::account_lines;
use super::shared::{Report, partial, visible};

type Xml = Writer<Vec<u8>>;
/// The cause of each failed trial, by its profile, case and kernel.
type Causes<'a> = HashMap<[&'a str; 3], Rc<str>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Passed,
    Skipped,
    Failure,
    Error,
}

struct TestSuite {
    name: String,
    properties: BTreeMap<String, String>,
    tests: Vec<Test>,
}

struct Test {
    name: String,
    outcome: Ending,
    /// The `type` attribute of a failure or an error.
    kind: &'static str,
    message: String,
    details: String,
}

impl Test {
    fn of(trial: &Trial<'_>, causes: &Causes<'_>) -> Self {
        let account = || account(trial, causes);
        let status = trial.verdict.status;
        let (outcome, details) = match status {
            Status::Exact => (Ending::Passed, String::new()),
            Status::Tolerated | Status::KnownFailure => (Ending::Passed, why_allowed(trial)),
            Status::Unsupported => (Ending::Skipped, why_allowed(trial)),
            Status::Failed => (Ending::Failure, account()),
            Status::Crashed | Status::TimedOut => (Ending::Error, account()),
        };
        Self {
            name: trial.name(),
            outcome,
            kind: status.name(),
            message: trial.headline(),
            details,
        }
    }

    fn of_sweep_or_trace(brief: Brief, report: &Report<'_>) -> Self {
        let (outcome, kind) = match brief.standing {
            Standing::Failed => (Ending::Failure, "failed"),
            Standing::Stale => (unchecked(report), "stale"),
            Standing::Differs | Standing::Exact => (Ending::Passed, ""),
        };
        Self {
            details: beyond_trials::sentence(&brief),
            name: brief.name,
            outcome,
            kind,
            message: brief.message,
        }
    }

    /// A test that stands for something that went unchecked.
    fn gap(kind: &'static str, message: String, outcome: Ending) -> Self {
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
        if self.outcome == Ending::Passed && self.details.is_empty() {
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
            Ending::Passed => element(xml, "system-out", &[]),
            Ending::Skipped => element(xml, "skipped", &[message]),
            Ending::Failure => element(xml, "failure", &[kind, message]),
            Ending::Error => element(xml, "error", &[kind, message]),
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

/// The cause, as the other reports tell it, and then the trial's own elements.
fn account(trial: &Trial<'_>, causes: &Causes<'_>) -> String {
    let own = trial.describe(Rerun::Command(&[]));
    match causes.get(&key(trial)) {
        Some(cause) => format!("{cause}\n\n{own}"),
        None => own,
    }
}

fn key<'a>(trial: &'a Trial<'_>) -> [&'a str; 3] {
    [&trial.profile.name, &trial.case.id, &trial.kernel]
}

fn causes<'a>(report: &'a Report<'_>) -> Causes<'a> {
    let mut causes = Causes::new();
    for failure in report.causes() {
        // For these, each trial's own account is the cause.
        if !matches!(failure.cause, Cause::Noted { .. } | Cause::Golden(_)) {
            let words: Rc<str> = labelled("cause", account_lines(&failure)).join("\n").into();
            causes.extend(
                failure
                    .trials
                    .iter()
                    .map(|trial| (key(trial), words.clone())),
            );
        }
    }
    causes
}

fn tests(run: &Run<'_>, report: &Report<'_>, causes: &Causes<'_>) -> Vec<Test> {
    let mut tests = Vec::from_iter(run.trials.iter().map(|trial| Test::of(trial, causes)));
    for cause in &run.missing_ops {
        tests.push(Test::gap("missing_op", cause.clone(), Ending::Failure));
    }
    for cause in &run.driver_faults {
        tests.push(Test::gap("driver_fault", cause.clone(), Ending::Failure));
    }
    if let Some(cause) = partial(run) {
        tests.push(Test::gap("partial", cause, unchecked(report)));
    }
    tests
}

/// The outcome of what is partial or stale.
fn unchecked(report: &Report<'_>) -> Ending {
    if report.is_strict {
        Ending::Failure
    } else {
        Ending::Skipped
    }
}

fn suites(report: &Report<'_>) -> Vec<TestSuite> {
    let causes = causes(report);
    let of_run = |run: &Run<'_>| TestSuite {
        name: run.profile.name.clone(),
        properties: run.environment.clone(),
        tests: tests(run, report, &causes),
    };
    let mut suites = Vec::from_iter(report.runs.iter().map(of_run));
    for (name, briefs) in [("sweeps", report.sweeps()), ("traces", report.traces())] {
        if !briefs.is_empty() {
            let tests = briefs
                .into_iter()
                .map(|brief| Test::of_sweep_or_trace(brief, report));
            suites.push(TestSuite {
                name: name.to_string(),
                properties: BTreeMap::new(),
                tests: tests.collect(),
            });
        }
    }
    suites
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

fn count<'a>(tests: impl IntoIterator<Item = &'a Test>, outcome: Ending) -> String {
    let matching = tests.into_iter().filter(|test| test.outcome == outcome);
    matching.count().to_string()
}

fn write_properties(xml: &mut Xml, suite: &TestSuite) -> io::Result<()> {
    for (name, value) in &suite.properties {
        element(xml, "property", &[("name", name), ("value", value)]).write_empty()?;
    }
    Ok(())
}

fn write_suite(xml: &mut Xml, suite: &TestSuite) -> io::Result<()> {
    let TestSuite { name, tests, .. } = suite;
    let attributes: [(&str, &str); 5] = [
        ("name", name),
        ("tests", &tests.len().to_string()),
        ("failures", &count(tests, Ending::Failure)),
        ("errors", &count(tests, Ending::Error)),
        ("skipped", &count(tests, Ending::Skipped)),
    ];
    element(xml, "testsuite", &attributes).write_inner_content(|xml| {
        element(xml, "properties", &[]).write_inner_content(|xml| write_properties(xml, suite))?;
        for test in tests {
            test.write(xml, name)?;
        }
        Ok(())
    })?;
    Ok(())
}

fn write(xml: &mut Xml, report: &Report<'_>) -> io::Result<()> {
    let suites = suites(report);
    let all_tests = || suites.iter().flat_map(|suite| &suite.tests);
    // JUnit's schema allows `skipped` on each `testsuite`, but not here.
    let attributes: [(&str, &str); 4] = [
        ("name", "driftcheck"),
        ("tests", &all_tests().count().to_string()),
        ("failures", &count(all_tests(), Ending::Failure)),
        ("errors", &count(all_tests(), Ending::Error)),
    ];
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    element(xml, "testsuites", &attributes).write_inner_content(|xml| {
        for suite in &suites {
            write_suite(xml, suite)?;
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
