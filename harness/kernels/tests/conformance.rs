//! Runs every case of the suite on every bundled kernel that offers its op.

fn main() -> std::process::ExitCode {
    driftcheck_kernels::harness().run()
}
