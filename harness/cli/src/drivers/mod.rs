//! Kernels in other processes: building them, starting them, and surviving whatever they do.

mod build;
mod cargo;
mod children;
mod driver;
mod environment;
pub mod launch;
mod session;
pub mod toolchain;
mod wire;

pub use launch::{Built, Launch};
pub use session::Session;
