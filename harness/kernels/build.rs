//! Builds the C kernels as a release build of a library would be, whatever cargo's profile.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=c");
    let mut sources = Vec::new();
    for entry in fs::read_dir("c").expect("the folder c/ is there") {
        let path = entry.expect("c/ can be listed").path();
        if path.extension().is_some_and(|extension| extension == "c") {
            sources.push(path);
        }
    }
    sources.sort();

    let mut build = cc::Build::new();
    // gcc fuses a multiply and an add only from -O2 up, and only in GNU mode.
    build.files(sources).opt_level(2).std("gnu11");
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "arm") {
        // CFLAGS come later on the command line, so a profile can choose another unit.
        build.flag("-mfpu=neon");
    }
    build.compile("driftcheck_kernels");
}
