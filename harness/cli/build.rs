//! Whole folders are embedded, and cargo would not otherwise notice a new file in them.

fn main() {
    println!("cargo::rerun-if-changed=src/report/html/scripts");
    println!("cargo::rerun-if-changed=assets/library");
}
