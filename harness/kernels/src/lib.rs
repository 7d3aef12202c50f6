//! The bundled kernels. They use driftcheck as any other project would, and never call its
//! references.

pub mod backends;
mod c_library;
mod calls;
mod elements;
mod groups;
mod incidents;
mod mechanisms;
mod minifloat;
pub mod native;
mod portable;
mod simd;

use driftcheck::Harness;

/// A harness with every bundled kernel.
pub fn harness() -> Harness {
    let mut harness = Harness::new();
    harness = portable::offer(harness);
    harness = simd::offer(harness);
    harness = c_library::offer(harness);
    harness = incidents::offer(harness);
    mechanisms::offer(harness)
}
