//! Where a result was made, which decides how many of its files can be compared with those here.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::repository;

const MADE_FOLDERS: [&str; 4] = ["target", "build", "site-packages", "node_modules"];
/// How ELF, WebAssembly and Mach-O files start.
const PROGRAM_STARTS: [&[u8; 4]; 3] = [b"\x7fELF", b"\0asm", b"\xcf\xfa\xed\xfe"];

/// Where a path can be expected to name the same bytes, from the widest to the narrowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// A source, a script or data, which every copy of the project has.
    Project,
    /// What was built or installed in one copy of the project.
    Checkout,
    /// A file outside the project, such as libc.
    Machine,
}

impl Scope {
    /// `name` is a [`portable_name`].
    pub fn of(name: &Path, root: &Path) -> Self {
        if name.is_absolute() {
            Self::Machine
        } else if name.iter().any(is_made_folder) || is_program(&root.join(name)) {
            Self::Checkout
        } else {
            Self::Project
        }
    }
}

/// Whether a folder of this name holds what was built or installed.
pub fn is_made_folder(name: &OsStr) -> bool {
    MADE_FOLDERS.iter().any(|made| name == *made)
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && PROGRAM_STARTS.contains(&&start)
}

/// Names a file of the project by its path from the suite at `root`, so that the name holds in another checkout. The
/// project is the repository that the suite is in, or else the suite.
pub fn portable_name(root: &Path) -> impl Fn(&Path) -> PathBuf {
    let depth = repository::levels_above(root);
    move |path| {
        let mut up = PathBuf::new();
        for folder in root.ancestors().take(depth.unwrap_or(0) + 1) {
            if let Ok(rest) = path.strip_prefix(folder) {
                return up.join(rest);
            }
            up.push("..");
        }
        path.strip_prefix(".").unwrap_or(path).to_owned()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    checkout: String,
    machine: String,
}

impl Origin {
    /// A checkout is known by its folder's inode and birth, since the jobs of a CI matrix all have the same path.
    pub fn here(root: &Path) -> Self {
        let folder = root.metadata().ok();
        let identity = folder.map(|folder| (folder.ino(), folder.created().ok()));
        let host = rustix::system::uname();
        Self {
            checkout: Digest::default().with(format!("{identity:?}")).finish(),
            machine: Digest::default().with(host.nodename().to_bytes()).finish(),
        }
    }

    /// The narrowest scope that both are in.
    pub fn shared_scope(first: Option<&Self>, second: Option<&Self>) -> Scope {
        match first.zip(second) {
            Some((first, second)) if first.checkout == second.checkout => {
                if first.machine == second.machine {
                    Scope::Machine
                } else {
                    Scope::Checkout
                }
            }
            _ => Scope::Project,
        }
    }
}
