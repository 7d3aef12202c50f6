//! `report` embeds a whole folder, and cargo would not otherwise notice a new file in it.

fn main() {
    println!("cargo::rerun-if-changed=src/report/html/scripts");
}
