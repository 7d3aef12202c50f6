//! The sources that a program was built from, as its compiler lists them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The prerequisites in the make rules that a compiler has left beside `built`, as `cc -MMD` and rustc do.
pub fn listed_beside(built: &Path) -> Vec<PathBuf> {
    let rules = fs::read_to_string(built.with_extension("d")).unwrap_or_default();
    let rules = rules.replace("\\\n", " ").replace("\\ ", "\0");
    let lines = rules.lines().filter(|line| !line.starts_with('#'));
    let lists = lines.filter_map(|line| Some(line.split_once(": ")?.1));
    let words = lists.flat_map(str::split_whitespace);
    words.map(|word| word.replace('\0', " ").into()).collect()
}

/// The sources of the local packages in a build, from cargo's JSON `messages`.
pub fn of_cargo_build(messages: &str) -> Vec<PathBuf> {
    let messages = messages.lines().flat_map(serde_json::from_str::<Value>);
    let is_local = |message: &Value| text(&message["package_id"]).contains("path+file:");
    let messages: Vec<Value> = messages.filter(is_local).collect();

    let mut sources = Vec::new();
    for artifact in &messages {
        let manifest = Path::new(text(&artifact["manifest_path"]));
        let (Some(package), Some(built)) = (manifest.parent(), artifact["filenames"][0].as_str())
        else {
            continue;
        };
        sources.push(manifest.to_owned());
        sources.push(text(&artifact["target"]["src_path"]).into());
        // rustc's paths start from the root of the workspace, and the list for `libk.rlib` is `k.d`.
        let list = match built.rsplit_once("/lib") {
            Some((folder, name)) if name.ends_with(".rlib") => format!("{folder}/{name}"),
            _ => built.to_string(),
        };
        for source in listed_beside(Path::new(&list)) {
            let mut places = package.ancestors().map(|folder| folder.join(&source));
            sources.extend(places.find(|path| path.is_file()));
        }
        for script in &messages {
            if script["package_id"] == artifact["package_id"]
                && let Some(out_dir) = script["out_dir"].as_str()
            {
                sources.extend(watched_by_build_script(Path::new(out_dir), package));
            }
        }
    }
    sources
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The files of a build script's `rerun-if-changed` lines, such as kernels in C.
fn watched_by_build_script(out_dir: &Path, package: &Path) -> Vec<PathBuf> {
    let printed = fs::read_to_string(out_dir.with_file_name("output")).unwrap_or_default();
    let mut files = Vec::new();
    for line in printed.lines() {
        if let Some((_, watched)) = line.split_once(":rerun-if-changed=") {
            let path = package.join(watched);
            let within = glob::Pattern::escape(&path.to_string_lossy()) + "/**/*";
            files.extend(glob::glob(&within).into_iter().flatten().flatten());
            files.push(path);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cargo_build_has_the_rust_files_of_local_packages_and_what_their_scripts_watch() {
        let folder = tempfile::tempdir().unwrap();
        let path = |file: &str| folder.path().join(file);
        for (file, text) in [
            ("k/src/simd.rs", ""),
            ("k/c/deep/dot.c", ""),
            (
                "target/deps/k-1.d",
                "target/deps/libk-1.rlib: k/src/simd.rs\n",
            ),
            ("target/build/k-2/output", "cargo::rerun-if-changed=c\n"),
        ] {
            fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            fs::write(path(file), text).unwrap();
        }
        let sources = |package_id: &str| {
            let artifact = serde_json::json!({
                "package_id": package_id,
                "manifest_path": path("k/Cargo.toml"),
                "filenames": [path("target/deps/libk-1.rlib")],
            });
            let out_dir = path("target/build/k-2/out");
            let script = serde_json::json!({ "package_id": package_id, "out_dir": out_dir });
            of_cargo_build(&format!("{script}\n   Compiling k\n{artifact}\n"))
        };
        let local = sources("path+file:///k#0.1.0");
        for file in ["k/Cargo.toml", "k/src/simd.rs", "k/c/deep/dot.c"] {
            assert!(local.contains(&path(file)), "{file}");
        }
        assert!(sources("registry+index#k@0.1.0").is_empty());
    }

    #[test]
    fn make_rules_may_run_over_lines_and_have_spaces_in_names() {
        let folder = tempfile::tempdir().unwrap();
        let rules = "a.o: a.c my\\ kernels/k.h \\\n b.h\n\nb.h:\n# env-dep:X=a: b\nc.o: c.c\n";
        fs::write(folder.path().join("driver.d"), rules).unwrap();
        assert_eq!(
            listed_beside(&folder.path().join("driver")),
            ["a.c", "my kernels/k.h", "b.h", "c.c"].map(PathBuf::from)
        );
    }
}
