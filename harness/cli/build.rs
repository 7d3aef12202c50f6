//! `init` and `report` embed whole folders, and cargo would not otherwise notice a new file in one.

fn main() {
    println!("cargo::rerun-if-changed=assets/cases");
    println!("cargo::rerun-if-changed=src/report/html/scripts");
}
