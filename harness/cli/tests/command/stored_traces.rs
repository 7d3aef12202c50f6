//! Traces that a release stored. `ci/trace` tests those that are made today.

use super::{Suite, small_cases};

const X86_64: &str = r#"target = "x86_64-unknown-linux-gnu"
[[driver]]
build = ["python3", "host_python.py", "target/{profile}/python", "requirements.txt"]
command = ["target/{profile}/python/bin/python", "onnxruntime_driver.py"]
timeout = 1800
"#;
const AARCH64: &str = r#"target = "aarch64-unknown-linux-gnu"
env = { QEMU_CPU = "cortex-a53" }
[[driver]]
build = ["python3", "arm_python.py", "target/{profile}/python", "requirements.txt"]
runner = ["qemu-aarch64", "-L", "target/{profile}/python/system"]
command = ["target/{profile}/python/bin/python", "onnxruntime_driver.py"]
timeout = 1800
"#;

/// Format 1, as released. Every later version must still read it.
#[test]
fn a_released_trace_opens_whole_and_is_not_vouched_for() {
    let suite = Suite(tempfile::tempdir().unwrap());
    suite.write("cases/a.toml", &small_cases());
    suite.write("arch-configs/x86_64.toml", X86_64);
    suite.write("arch-configs/aarch64.toml", AARCH64);
    suite.write(
        "target/driftcheck/traces/model.trace.json",
        include_str!("fixtures/format-1.trace.json"),
    );
    suite.run("bless").expect(0, &[]);
    let page = || {
        suite.run("report --html report.html");
        suite.read("report.html")
    };
    let html = page();
    for part in [
        "FAILED: dequantize_out differs by more than 0.0001",
        "5 of 6 differ: 2 origins, 3 carriers",
        "Unknown: aarch64 rounds a multiply and an add once",
        "a gain of 205",
        "849.49976 rounds to 849",
        "checked it on too little",
        "not known whether the runtime or the weights have changed",
    ] {
        assert!(html.contains(part), "{part}");
    }
    assert!(!html.contains("Fits: aarch64"));

    suite.write("model.onnx", "another model");
    assert!(page().contains("model.onnx has changed"));
}
