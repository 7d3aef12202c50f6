//! The built-in cases are embedded as a folder, and cargo would not otherwise notice a new file in it.

fn main() {
    println!("cargo::rerun-if-changed=assets/cases");
}
