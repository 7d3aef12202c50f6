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
    compare,
    digest,
    document,
    emulation,
    error,
    files,
    kernel,
    max_size,
    mistakes,
    number,
    ops,
    params,
    shell,
    suite,
    sweep,
    table,
    targets,
    tensor,
    trial
);
