//! What the `driftcheck` command needs from this crate.
//!
//! None of it is API. The command pins this crate's exact version, so anything here may change.

macro_rules! expose {
    ($($module:ident),* $(,)?) => {$(
        pub mod $module {
            pub use crate::$module::*;
        }
    )*};
}

expose!(
    bless,
    build_facts,
    document,
    emulation,
    error,
    files,
    kernel,
    mistakes,
    shell,
    suite,
    sweep,
    table,
    targets,
    trial
);
