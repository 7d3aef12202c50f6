//! Kernels in other processes: building them, starting them, and surviving whatever they do.

pub(crate) mod build;
mod cargo;
mod children;
mod driver;
mod environment;
mod golden_sources;
pub mod launch;
mod pool;
mod process;
mod program;
mod session;
mod sources;
pub mod toolchain;
mod used_files;
mod wire;

pub use driver::{Driver, LateFault};
pub use golden_sources::GoldenSources;
pub use launch::{Built, Launch};
pub use pool::SessionPool;
pub(crate) use process::Process;
pub use program::Program;
pub use session::Session;
