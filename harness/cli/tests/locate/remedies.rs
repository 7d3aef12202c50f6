//! Remedies, through each kind of build.

use serde_json::{Value, json};

use crate::support::{Folder, assert_has, checkout};
use crate::{bare_suite, confirmed_lines, host_profile, list};

const BLEND: &str = "float blend(float x) {\n    return x * 1.7f + 0.3f;\n}\n";
const SCALE: &str = "float scale(float x) {\n#ifdef QUICK\n    return x * (1 / 0.9f);\n#endif\n    return x / 0.9f;\n}\n";
const DRIVER: &str = r#"#include "driftcheck.h"
float blend(float), scale(float);
static void each(dc_call *call) {
    for (size_t i = 0; i < dc_input(call, "x")->count; i++)
        dc_output_f32(call, "y")[i] = scale(blend(dc_input_f32(call, "x")[i]));
}
int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "custom.each", each);
    return dc_serve(driver);
}
"#;
/// It names its compiler itself, and builds only what is out of date.
const MAKEFILE: &str = "CC = cc
$(OUT)/driver: $(OUT)/driver.o $(OUT)/blend.o $(OUT)/scale.o
\t$(CC) $^ -o $@
$(OUT)/%.o: %.c
\tmkdir -p $(OUT) && $(CC) -g -O2 $(CFLAGS) -c $< -o $@
";
pub const LOCATE: [&str; 8] = [
    "locate",
    "each::random",
    "--kernel",
    "mine",
    "--profile",
    "plain",
    "--profile",
    "tuned",
];

/// `build` makes `out/NAME/driver`, where `NAME` stands for the profile's.
pub fn project(build: &str, tuned_flags: &str) -> Folder {
    let suite = bare_suite();
    for (file, text) in [
        ("driver.c", DRIVER),
        ("blend.c", BLEND),
        ("scale.c", SCALE),
        ("Makefile", MAKEFILE),
    ] {
        suite.write(file, text);
    }
    for (name, flags) in [("plain", ""), ("tuned", tuned_flags)] {
        let driver = format!("[[driver]]\nbuild = {build}\ncommand = ['out/NAME/driver']")
            .replace("NAME", name);
        host_profile(
            &suite,
            name,
            &format!("env = {{ CFLAGS = '{flags}' }}\n{driver}"),
        );
    }
    suite
}

pub const MAKE: &str = "['make', 'OUT=out/NAME']";

fn changes(found: &Value) -> Value {
    list(&found["remedies"])
        .iter()
        .map(|remedy| json!([remedy["profile"], remedy["change"], remedy["file"]]))
        .collect()
}

/// Locates, and checks that no file has changed since the suite was first built.
fn remedies_of(suite: &Folder) -> Value {
    let own_files = || {
        let mut files = suite.files();
        files.retain(|name, _| !name.starts_with("target/") && !name.contains("CMakeFiles"));
        files
    };
    suite.driftcheck(0, &[&LOCATE[..], &["--no-remedies"]].concat());
    let before = own_files();
    let found = suite.json(0, &LOCATE);
    assert!(own_files() == before, "a file has changed");
    found
}

#[test]
fn one_flag_for_one_file_is_found_through_make_and_tried_on_the_other_cases() {
    let suite = project(MAKE, "-mfma -funroll-loops");
    suite.write("cases/more.toml", crate::CASES.replace("24", "100"));
    let found = remedies_of(&suite);
    assert_eq!(
        changes(&found),
        json!([["tuned", "-ffp-contract=off", "blend.c"]])
    );
    let trials = &found["remedies"][0]["trials"];
    assert_eq!(
        [
            &trials["compared"],
            &trials["differed_before"],
            &trials["differ"]
        ],
        [2, 2, 0]
    );
}

#[test]
fn a_flag_that_one_profile_adds_is_undone_in_a_build_of_one_command() {
    let build = "['sh', '-c', 'mkdir -p out/NAME && cc -g -O2 $CFLAGS *.c -o out/NAME/driver']";
    let found = remedies_of(&project(build, "-DUNUSED -DQUICK -fno-plt"));
    assert_eq!(changes(&found), json!([["tuned", "-UQUICK", "scale.c"]]));
}

#[test]
fn a_build_that_cannot_be_changed_is_said_to_be_so() {
    let compiler = which::which("cc").unwrap();
    let suite = project(
        &format!("['make', 'OUT=out/NAME', 'CC={}']", compiler.display()),
        "-mfma",
    );
    let text = suite.driftcheck(0, &LOCATE).stdout;
    assert_has(&text, "blend.c:2");
    assert_has(
        &text,
        "No flag was tried on tuned, as its build ran no compiler that it finds through PATH",
    );
}

#[test]
fn a_variable_that_steers_the_program_is_a_remedy_and_an_older_driver_still_gets_it() {
    let suite = project(MAKE, "");
    suite.write("scale.c", "#include <stdlib.h>\nfloat scale(float x) { return getenv(\"QUICK\") ? x * (1 / 0.9f) : x / 0.9f; }\n");
    suite.edit("arch-configs/tuned.toml", "CFLAGS = ''", "QUICK = '1'");
    suite.edit(
        "driftcheck.h",
        "\"feature\", \"marks\"",
        "\"feature\", \"other\"",
    );
    let found = suite.json(0, &LOCATE);
    assert_eq!(found["unwatched"][0]["obstacle"]["kind"], "no_marks");
    assert_eq!(changes(&found), json!([["tuned", "without QUICK", null]]));
}

#[test]
#[ignore = "needs CMake"]
fn it_works_through_cmake_from_a_suite_inside_the_project() {
    let build = "['sh', '-c', 'cmake -S .. -B out/NAME -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build out/NAME']";
    let suite = project(build, "-mfma");
    suite.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.13)\nproject(k C)\nadd_executable(driver driver.c blend.c scale.c)\n");
    std::fs::create_dir(suite.path("checks")).unwrap();
    for folder in ["cases", "arch-configs"] {
        std::fs::rename(suite.path(folder), suite.path("checks").join(folder)).unwrap();
    }
    let found = suite.json(0, &[&LOCATE[..], &["--root", "checks"]].concat());
    assert_eq!(
        changes(&found),
        json!([["tuned", "-ffp-contract=off", "../blend.c"]])
    );
}

#[test]
#[ignore = "it builds the library"]
fn it_works_through_cargo_on_rust_and_on_the_c_that_it_builds() {
    let suite = project(MAKE, "");
    let library = checkout().join("harness/driftcheck");
    suite.write(
        "Cargo.toml",
        format!(
            "[package]\nname = 'mixed'\nedition = '2024'\n[workspace]\n[build-dependencies]\ncc = '1'\n\
             [dependencies]\ndriftcheck = {{ path = {library:?}, default-features = false }}\n\
             [[test]]\nname = 'kernels'\npath = 'kernels.rs'\nharness = false\n[profile.dev.package.mixed]\ndebug = true\n"
        ),
    );
    suite.write(
        "Cargo.lock",
        std::fs::read(checkout().join("Cargo.lock")).unwrap(),
    );
    suite.write(
        "src/lib.rs",
        "unsafe extern \"C\" { pub safe fn blend(x: f32) -> f32; }",
    );
    suite.write("build.rs", "fn main() { cc::Build::new().file(\"blend.c\").opt_level(2).flag(\"-mfma\").compile(\"blend\"); }");
    suite.write(
        "kernels.rs",
        "fn main() -> std::process::ExitCode {
            let each = |function: fn(f32) -> f32| move |call: &mut driftcheck::Call<'_>| {
                let x = call.input::<f32>(\"x\")?;
                call.output::<f32>(\"y\")?.iter_mut().zip(x).for_each(|(y, &x)| *y = function(x));
                Ok(())
            };
            let rust = each(|x| x * 1.7 + 0.3);
            driftcheck::Harness::new().kernel(\"rust\", \"custom.each\", rust).kernel(\"c\", \"custom.each\", each(|x| mixed::blend(x))).run()
        }",
    );
    host_profile(&suite, "plain", "cargo = { test = 'kernels' }");
    let found = suite.json(
        0,
        &[
            "locate",
            "each::random",
            "--kernel",
            "rust",
            "--kernel",
            "c",
            "--profile",
            "plain",
        ],
    );
    assert_eq!(confirmed_lines(&found), [2, 7].into());
    assert_eq!(
        changes(&found),
        json!([["plain", "-ffp-contract=off", "blend.c"]])
    );
}

#[test]
#[ignore = "needs qemu and the Arm compilers"]
fn a_library_that_picks_its_code_by_the_cpu_gets_the_nearest_cpu_that_agrees() {
    let suite = Folder::empty();
    suite.driftcheck(0, &["init", "--lang", "c", "--profile", "aarch64"]);
    suite.write("cases/each.toml", crate::CASES);
    let blend = "#include <sys/auxv.h>
        float scale(float x) { return x; }
        float blend(float x) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? x * (1 / 0.9f) : x / 0.9f; }";
    suite.write("driver.c", format!("{DRIVER}{blend}"));
    suite.write("arch-configs/plain.toml", "extends = 'aarch64'");
    suite.write(
        "arch-configs/tuned.toml",
        "extends = 'aarch64'\nenv = { QEMU_CPU = 'max,sme=off' }",
    );
    let found = suite.json(0, &LOCATE);
    assert_eq!(confirmed_lines(&found), [14].into());
    assert_eq!(
        changes(&found),
        json!([["tuned", "QEMU_CPU=cortex-a53", null]])
    );
}

#[test]
#[ignore = "needs NumPy"]
fn native_code_that_a_python_driver_calls_is_found_in_its_stripped_library() {
    let suite = project(
        "['sh', '-c', 'mkdir -p out/NAME && cc -O2 $CFLAGS -shared -s blend.c -o out/NAME/driver']",
        "-mfma",
    );
    let script = "import ctypes, sys, driftcheck, numpy
blend = ctypes.CDLL(sys.argv[1]).blend
blend.restype, blend.argtypes = ctypes.c_float, [ctypes.c_float]
driver = driftcheck.Driver()
driver.kernel('mine', 'custom.each')(lambda call, x: numpy.float32([blend(v) for v in x.tolist()]))
driver.serve()
";
    suite.write("driver.py", script);
    for name in ["plain", "tuned"] {
        let (file, package) = (
            format!("arch-configs/{name}.toml"),
            checkout().join("harness/sdk/python/src"),
        );
        suite.edit(
            &file,
            "command = [",
            &format!("env = {{ PYTHONPATH = {package:?} }}\ncommand = ['python3', 'driver.py', "),
        );
    }
    let found = suite.json(0, &LOCATE);
    let place = list(&found["places"])
        .iter()
        .find(|place| place["profile"] == "tuned")
        .unwrap();
    assert_eq!(
        [&place["binary"], &place["symbol"], &place["confirmed"]],
        [&json!("out/tuned/driver"), &json!("blend"), &json!(true)]
    );
    assert_eq!(
        changes(&found),
        json!([["tuned", "-ffp-contract=off", "blend.c"]])
    );
}
