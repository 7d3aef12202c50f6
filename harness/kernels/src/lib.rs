//! The bundled kernels. They use driftcheck as any other project would, and never call its references.

pub mod backends;
mod calls;
mod elements;
mod groups;
mod incidents;
mod mechanisms;
mod minifloat;
pub mod native;
mod portable;
mod simd;
pub mod staged;

use driftcheck::Harness;

/// A harness with every bundled kernel.
pub fn harness() -> Harness {
    [
        portable::offer,
        simd::offer,
        incidents::offer,
        mechanisms::offer,
    ]
    .into_iter()
    .fold(Harness::new(), |harness, offer| offer(harness))
}
