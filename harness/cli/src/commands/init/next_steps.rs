//! What to tell the owner of a new suite.

use driftcheck::internals::shell::Invocation;
use driftcheck::internals::table;
use driftcheck::internals::targets::{TRIPLE, is_mac};
use driftcheck_core::wording::count;
use driftcheck_engine::hosts::{CONTAINER_VARIABLE, Host};

use super::profiles::Profiles;
use super::templates::Language;

/// `skipped_ops` have cases and no kernel.
pub fn lines(language: Language, profiles: &Profiles<'_>, skipped_ops: usize) -> Vec<String> {
    let mut lines = Vec::new();
    if skipped_ops > 0 {
        let ops = count(skipped_ops, "op");
        lines.push(format!(
            "arch-configs/common.toml skips {ops} that no kernel offers yet.\n\
             When yours replaces the example, change `require` there, and delete cases/example.toml and its golden."
        ));
    }
    let kernel = match language {
        Language::Rust => "The kernel is in src/lib.rs, and `cargo test` tests it too.",
        Language::C => "The kernel is in driver.c.",
        Language::Python if !profiles.has_native() => "The kernel is in driver.py.",
        Language::Python => {
            "The kernel is in driver.py. It needs NumPy: `python3 -m pip install numpy`."
        }
        Language::Onnx => "The kernels are onnxruntime's, at the version in requirements.txt.",
        Language::Litert => "The kernels are LiteRT's, at the version in requirements.txt.",
        Language::Llama => {
            "The kernels are llama.cpp's, at the version in llama/source.txt. Their first build takes some minutes."
        }
    };
    lines.push(kernel.to_string());
    if language.runs_python() && profiles.has_foreign() {
        lines.push(
            "The first run fetches a Python for each emulated machine, and the wheels in requirements.txt, into target/."
                .to_string(),
        );
    }
    if is_mac(TRIPLE) && profiles.has_foreign() {
        lines.push(format!("A Mac runs the Linux profiles in a container: set {CONTAINER_VARIABLE}=docker, or they are left out."));
    }

    let step = |command: Invocation, effect: &str| vec![format!("  {command}"), effect.to_string()];
    let mut steps = Vec::new();
    if profiles.has_native() {
        let on_host = Invocation::new("run").profile(Host::this().native_name());
        steps.push(step(on_host, "runs it on this machine"));
    }
    if profiles.has_foreign() {
        steps.push(step(
            Invocation::new("doctor"),
            "says what each profile needs",
        ));
        steps.push(step(Invocation::new("run"), "runs them all"));
    }
    if let Some(format) = language.format() {
        let model = format!("MODEL.{}", format.name().to_lowercase());
        steps.push(step(
            Invocation::new("trace").operand(&model),
            "finds where a model drifts",
        ));
    }
    lines.extend(table::lines(&steps));
    lines
}
