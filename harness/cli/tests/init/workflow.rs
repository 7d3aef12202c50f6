//! `driftcheck init --ci`. The workflow's scripts run here with stand-ins for the programs that
//! would reach a network. `ci/install` checks the workflows with actionlint.

use std::collections::BTreeMap;

use crate::support::{Folder, assert_has, checkout};
use driftcheck::internals::targets::{TRIPLE, architecture};
use yaml_rust2::{Yaml, YamlLoader};

const URL: &str = "https://example.com/driftcheck.git";
const WORKFLOW: &str = ".github/workflows/driftcheck.yml";

fn repository() -> Folder {
    let folder = Folder::empty();
    folder.write(".git/HEAD", "");
    folder
}

fn parse(repository: &Folder, file: &str) -> Yaml {
    let mut documents = YamlLoader::load_from_str(&repository.read(file)).unwrap();
    documents.remove(0)
}

/// The variables of a workflow or a step, with the expressions in them worked out as GitHub would.
fn variables(scope: &Yaml) -> BTreeMap<&str, String> {
    let evaluate = |text: &str| match text {
        "${{ github.event.pull_request.number }}" => "7".to_string(),
        "${{ github.token }}" | "${{ vars.DRIFTCHECK_GIT }}" => String::new(),
        _ => {
            let literal = "${{ '${{' }}";
            assert!(!text.replace(literal, "").contains("${{"), "{text}");
            text.replace(literal, "${{")
        }
    };
    let entries = scope["env"].as_hash().into_iter().flatten();
    entries
        .map(|(name, value)| (name.as_str().unwrap(), evaluate(value.as_str().unwrap())))
        .collect()
}

/// What happened in a job.
struct Job {
    /// The names of the steps that failed.
    failed: Vec<String>,
    stderr: String,
    /// A line for each call of a stand-in.
    calls: String,
    summary: String,
}

/// Runs the scripts of a job, and none of its actions.
fn run_job(repository: &Folder, file: &str, job: &str) -> Job {
    for program in ["apt-get", "rustup", "cargo", "gh"] {
        let script = format!(r#"echo {program} "$@" >>"$HOME/calls"; cat "$0.answer" || true"#);
        repository.write_script(&format!("bin/{program}"), &script);
    }
    let command = env!("CARGO_BIN_EXE_driftcheck");
    repository.write_script("bin/driftcheck", &format!("exec '{command}' \"$@\""));
    repository.write("home/calls", "");
    repository.write("home/summary", "");

    let workflow = parse(repository, file);
    let (mut failed, mut stderr) = (Vec::new(), String::new());
    for step in workflow["jobs"][job]["steps"].as_vec().unwrap() {
        let always_runs = step["if"].as_str() == Some("${{ !cancelled() }}");
        let is_due = failed.is_empty() || always_runs;
        let Some(script) = step["run"].as_str().filter(|_| is_due) else {
            continue;
        };
        let mut bash = repository.command("bash");
        bash.args(["-eo", "pipefail", "-c", script])
            .env("CI", "true")
            .env("HOME", repository.path("home"))
            .env("GITHUB_PATH", repository.path("home/path"))
            .env("GITHUB_STEP_SUMMARY", repository.path("home/summary"))
            .env("GITHUB_REPOSITORY", "me/mine")
            .envs(variables(&workflow))
            .envs(variables(step));
        let output = bash.output().unwrap();
        stderr += &String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            failed.push(step["name"].as_str().unwrap().to_string());
        }
    }
    Job {
        failed,
        stderr,
        calls: repository.read("home/calls"),
        summary: repository.read("home/summary"),
    }
}

/// Starts a C suite for this machine alone, with a workflow.
fn start(repository: &Folder, root: &str) {
    let (root, git) = (format!("--root={root}"), format!("--git={URL}#1f"));
    let host = architecture(TRIPLE);
    let args = ["init", "--lang=c", "--profile", host, "--ci", &git, &root];
    repository.driftcheck(0, &args);
}

#[test]
fn the_workflow_passes_fails_and_reports_as_the_suite_does() {
    let repository = repository();
    start(&repository, ".");
    let passing = run_job(&repository, WORKFLOW, "run");
    assert!(passing.failed.is_empty(), "{}", passing.stderr);
    assert_has(&passing.calls, &format!("--git {URL} --rev 1f\n"));
    assert_has(&passing.summary, "## driftcheck: no failures");
    assert!(repository.path("driftcheck-report/report.html").is_file());

    repository.edit("driver.c", "nearbyintf", "truncf");
    let failing = run_job(&repository, WORKFLOW, "run");
    assert_eq!(failing.failed, ["Run the suite", "Write the reports"]);
    assert_has(&failing.summary, "It rounds toward zero");

    repository.write("driver.c", "not C");
    std::fs::remove_dir_all(repository.path("target")).unwrap();
    let broken = run_job(&repository, WORKFLOW, "run");
    assert_eq!(broken.failed, ["Run the suite", "Write the reports"]);
    assert_has(&broken.summary, "the suite could not be run");
}

#[test]
fn the_summary_is_posted_once_and_then_updated() {
    let repository = repository();
    start(&repository, ".");
    repository.write("summary.md", "## driftcheck: $(news)\n");
    let first = run_job(&repository, WORKFLOW, "comment");
    assert_has(&first.calls, "POST repos/me/mine/issues/7/comments");
    assert_has(&first.calls, "startswith(\"<!-- driftcheck -->\")");
    let comment = repository.read("comment.md");
    assert!(comment.starts_with("<!-- driftcheck -->\n## driftcheck: $(news)\n"));

    repository.write("bin/gh.answer", "41\n42\n");
    let second = run_job(&repository, WORKFLOW, "comment");
    assert_has(&second.calls, "PATCH repos/me/mine/issues/comments/42");
    assert!(!second.calls.contains("POST"));
}

#[test]
fn a_suite_in_a_subfolder_of_any_name_gets_a_workflow_at_the_root() {
    let repository = repository();
    let root = "-a: \"é\" \\ #'/$(touch b) ${{ c }} %name%\n\u{2028}";
    start(&repository, root);
    let file = ".github/workflows/driftcheck-a-touch-b-c-name.yml";
    assert_eq!(variables(&parse(&repository, file))["SUITE"], root);
    let job = run_job(&repository, file, "run");
    assert!(job.failed.is_empty(), "{}", job.stderr);
    assert_has(&job.summary, "no failures");
    assert!(!repository.path("b").exists());
}

/// The script that installs the tools for a new suite.
fn set_up(args: &[&str]) -> String {
    let repository = repository();
    repository.driftcheck(0, &[&["init", "--ci"], args].concat());
    let steps = &parse(&repository, WORKFLOW)["jobs"]["run"]["steps"];
    steps[1]["run"].as_str().unwrap().to_string()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_workflow_installs_what_the_profiles_need_and_no_more() {
    let tools = [
        "gcc-arm-linux-gnueabihf",
        "qemu-user",
        "wasi-libc",
        "rustup target add",
        "python3-pip",
        "install numpy",
        "requirements.txt",
    ];
    let [gcc, qemu, wasi, rustup, pip, numpy, requirements] = tools;
    for (args, expected) in [
        (&["--lang=rust"][..], &[gcc, qemu, rustup][..]),
        (&["--lang=c"], &[gcc, qemu]),
        (&["--lang=c", "--profile=wasm32"], &[wasi]),
        (&["--lang=python"], &[pip, numpy]),
        (
            &["--lang=python", "--profile=x86_64", "--profile=aarch64"],
            &[qemu, pip, requirements],
        ),
        (&["--lang=onnx"], &[qemu, pip]),
    ] {
        let script = set_up(args);
        let found = Vec::from_iter(tools.into_iter().filter(|tool| script.contains(tool)));
        assert_eq!(found, expected, "{args:?}");
    }
}

#[test]
fn a_suite_that_exists_gets_only_a_workflow_for_its_own_profiles() {
    let repository = repository();
    repository.write("cases/a.toml", "");
    let profile = "target = 'aarch64-unknown-linux-gnu'\ndriver = [{ command = ['node', 'a.js'] }]";
    repository.write("arch-configs/arm.toml", profile);
    let printed = repository.json(0, &["init", "--ci"]);
    assert_eq!(printed["files"], serde_json::json!([WORKFLOW]));
    let job = &parse(&repository, WORKFLOW)["jobs"]["run"];
    assert_eq!(job["runs-on"].as_str(), Some("ubuntu-24.04-arm"));
    assert_has(job["steps"][1]["run"].as_str().unwrap(), " make nodejs\n");
}

#[test]
fn nothing_is_written_over_a_workflow_or_for_a_broken_suite() {
    let repository = repository();
    repository.write(".github/workflows/driftcheck-new.yml", "mine");
    repository.write("old/cases/a.toml", "");
    repository.write("old/arch-configs/host.toml", "\ntarget = 3");
    let before = repository.files();
    for (args, complaint) in [
        ("--root=new", "driftcheck-new.yml: this is already there"),
        ("--root=old", "host.toml:2: "),
        ("--git=example.com/a", "a URL with its scheme"),
    ] {
        let refusal = repository.driftcheck(2, &["init", "--ci", "--cases=abs", args]);
        assert_has(&refusal.stderr, complaint);
        assert_eq!(repository.files(), before);
    }
}

#[test]
fn a_rust_suite_gets_the_library_from_where_ci_gets_the_command() {
    let git = format!("--git={URL}#1f");
    let dependency =
        format!("driftcheck = {{ git = \"{URL}\", rev = \"1f\", default-features = false }}");
    let new = repository();
    let printed = new.driftcheck(0, &["init", "--ci", &git]).stdout;
    assert_has(&new.read("Cargo.toml"), &dependency);
    assert!(!printed.contains("CI will not have"), "{printed}");

    let existing = repository();
    let library = checkout().join("harness/driftcheck");
    existing.driftcheck(0, &["init", "--library", library.to_str().unwrap()]);
    let printed = existing.driftcheck(0, &["init", "--ci", &git]).stdout;
    assert_has(&printed, &format!("Change that line to `{dependency}`"));
    assert_has(&existing.read("Cargo.toml"), "harness/driftcheck");
}

#[test]
fn with_no_known_origin_the_user_is_told_and_the_workflow_says_what_to_set() {
    let folder = Folder::empty();
    // So that the checkout seems to have no remote.
    folder.write_script("bin/git", "exit 1");
    let printed = folder.driftcheck(0, &["init", "--lang=c", "--ci"]).stdout;
    assert_has(&printed, "set the repository variable DRIFTCHECK_GIT");
    assert_has(&printed, "This is not a git repository");
    let job = run_job(&folder, WORKFLOW, "run");
    assert_eq!(job.failed[0], "Install driftcheck");
    assert_has(&job.stderr, "DRIFTCHECK_GIT: set this repository variable");
}
