//! Pages that show commands with their output are followed as a reader would follow them.

use std::fs;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{Folder, checkout};

/// By itself it stands for any lines, and at the end of a line for the rest of that line.
const GAP: &str = "…";

/// Something that a page tells its reader to do.
enum Step {
    /// A `$` line of a `console` block, and the lines below it.
    Run { command: String, shown: String },
    /// A `c` block, whose first line is `// FILE`.
    Write { file: String, text: String },
    /// A `diff` block, whose first line is `--- FILE`.
    Edit { file: String, changes: String },
}

/// The language and the text of each fenced block.
fn code_blocks(page: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    let mut events = Parser::new(page);
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event
            && let Some(Event::Text(text)) = events.next()
        {
            blocks.push((language.to_string(), text.to_string()));
        }
    }
    blocks
}

fn steps_of(page: &str) -> Vec<Step> {
    let first_line_and_rest = |text: &str| {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        (first.to_string(), rest.to_string())
    };
    let mut steps = Vec::new();
    for (language, text) in code_blocks(&fs::read_to_string(checkout().join(page)).unwrap()) {
        match language.as_str() {
            "console" => {
                for part in format!("\n{text}").split("\n$ ").skip(1) {
                    let (command, shown) = first_line_and_rest(part);
                    steps.push(Step::Run { command, shown });
                }
            }
            "c" => {
                let (file, _) = first_line_and_rest(text.strip_prefix("// ").unwrap());
                steps.push(Step::Write { file, text });
            }
            "diff" => {
                let (file, changes) = first_line_and_rest(text.strip_prefix("--- ").unwrap());
                steps.push(Step::Edit { file, changes });
            }
            _ => {}
        }
    }
    assert!(!steps.is_empty(), "{page} has nothing to follow");
    steps
}

/// Whether `printed` is exactly what is `shown`, apart from the gaps.
fn is_shown_by(printed: &[&str], shown: &[&str]) -> bool {
    match (printed, shown) {
        (_, []) => printed.is_empty(),
        (_, [GAP, rest @ ..]) => (0..=printed.len()).any(|gap| is_shown_by(&printed[gap..], rest)),
        ([], _) => false,
        ([line, later @ ..], [expected, rest @ ..]) => {
            let is_same = match expected.strip_suffix(GAP) {
                Some(start) => line.starts_with(start),
                None => line == expected,
            };
            is_same && is_shown_by(later, rest)
        }
    }
}

/// Runs a line of shell in `place`. Returns its stdout and stderr together, as a terminal shows them.
fn type_in(folder: &Folder, place: &Path, line: &str) -> String {
    let script = format!("driftcheck() {{ \"$COMMAND\" \"$@\"; }}; exec 2>&1; {line}");
    let mut shell = folder.command("sh");
    shell.args(["-c", &script]).current_dir(place);
    shell.env("COMMAND", env!("CARGO_BIN_EXE_driftcheck"));
    // In the checkout, what cargo has built already should serve.
    shell.env_remove("CARGO_TARGET_DIR");
    let output = shell.output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    // A page may show a check that fails, but never a mistake in its own commands.
    let is_understood = matches!(output.status.code(), Some(0 | 1));
    assert!(is_understood, "$ {line}\n{printed}");
    // A terminal has a bar in place of these lines, and clears it.
    let is_progress = |line: &str| line.starts_with("... ") && line.contains(" s");
    let lines = printed.split_inclusive('\n');
    lines.filter(|line| !is_progress(line)).collect()
}

/// Files are written in `folder`, and commands are run in `place`.
fn follow(steps: &[Step], folder: &Folder, place: &Path) {
    let mut mismatches = String::new();
    for step in steps {
        match step {
            Step::Run { command, shown } => {
                let printed = type_in(folder, place, command);
                let [printed_lines, shown_lines] =
                    [&printed, shown].map(|text| Vec::from_iter(text.lines()));
                if !is_shown_by(&printed_lines, &shown_lines) {
                    mismatches +=
                        &format!("$ {command}\nThe page shows:\n{shown}\nIt printed:\n{printed}\n");
                }
            }
            Step::Write { file, text } => folder.write(file, text),
            Step::Edit { file, changes } => {
                let side = |sign| {
                    let lines = changes.lines().filter_map(|line| line.strip_prefix(sign));
                    Vec::from_iter(lines).join("\n")
                };
                folder.edit(file, &side('-'), &side('+'));
            }
        }
    }
    assert!(mismatches.is_empty(), "{mismatches}");
}

#[test]
fn output_must_match_everywhere_but_in_the_gaps() {
    let printed = ["one", "two words", "three"];
    for (shown, matches) in [
        (&["one", "two words", "three"][..], true),
        (&["…", "two …", "…", "three", "…"], true),
        (&["one", "three"], false),
        (&["one", "two words"], false),
        (&["…", "two", "…"], false),
        (&["…", "three", "…", "one", "…"], false),
    ] {
        assert_eq!(is_shown_by(&printed, shown), matches, "{shown:?}");
    }
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn the_tutorial_works_in_an_empty_folder() {
    let folder = Folder::empty();
    follow(&steps_of("docs/tutorial.md"), &folder, &folder.path(""));
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn the_manual_and_the_readme_show_a_real_place() {
    let folder = Folder::empty();
    let mut steps = steps_of("docs/locating.md");
    steps.extend(steps_of("README.md"));
    follow(&steps, &folder, &folder.path(""));
}

#[test]
#[ignore = "needs qemu and the Arm toolchains"]
fn the_examples_from_the_bundled_suite_show_real_output() {
    let folder = Folder::empty();
    let run = "driftcheck run --profile x86_64 --profile aarch64 --profile armv7";
    type_in(&folder, checkout(), run);
    let steps = ["docs/floats.md", "docs/incidents.md"]
        .into_iter()
        .flat_map(steps_of);
    follow(&Vec::from_iter(steps), &folder, checkout());
}
