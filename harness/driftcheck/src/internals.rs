//! What the engine and the `driftcheck` command need from this crate.
//!
//! None of it is API. They pin this crate's exact version, so anything here may change.

pub mod bless {
    pub use crate::bless::{Attempt, Blessing, Change, Kind, is_under_ci, refuse_under_ci};
}

pub mod build_facts {
    pub use crate::build_facts::check;
}

pub mod document {
    pub use crate::document::{Node, Source};
}

pub mod emulation {
    pub use crate::emulation::{Start, is_qemu};
}

pub mod error {
    pub use crate::error::{Error, Place, Problem, Result, all, both};
}

pub mod files {
    pub use crate::files::{Lock, io_error};
}

pub mod kernel {
    pub use crate::kernel::{
        Examination, Feature, Kernels, Offers, REFERENCE, Replies, Reply, Request, Returns,
        examine, protocol, written_answer,
    };
}

pub mod mistakes {
    pub use crate::mistakes::refuse;
}

pub mod shell {
    pub use crate::shell::{Invocation, command, repeat_root};
}

pub mod suite {
    pub use crate::suite::{
        Accept, Array, CargoTest, Case, DriverSpec, Filter, Gap, GoldenFrom, NewCase, Pins,
        Profile, Rule, Suite, WeightsEntry, Within, case_names, find_root, golden, in_parallel,
        literal_glob, read_cases, read_gguf_header, stored_type, to_npy, toml_string,
    };
}

pub mod sweep {
    pub use crate::sweep::{
        Accuracy, BATCH, Binade, Example, Halt, Job, Region, Sweeper, Tally, pattern_bits,
    };
}

pub mod table {
    pub use crate::table::{labelled, lines};
}

pub mod targets {
    pub use crate::targets::{
        Emulator, TARGETS, TRIPLE, Target, architecture, contradicts, find, is_mac, run_natively,
    };
}

pub mod trial {
    pub use crate::trial::{
        Check, Contrast, PeerReply, Precisions, Rerun, Roster, Status, Trial, Verdict,
        WrongElement, allowances, check_rule_kernels, element_rows, unknown_kernels,
    };
}
