//! The family of CPU that a kernel ran on, which decides whose instructions it can have used.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86,
    Armv7,
    Aarch64,
    Other,
}

impl Architecture {
    pub fn of_triple(triple: &str) -> Self {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| triple.starts_with(start));
        if starts_with(&["x86", "i586", "i686"]) {
            Self::X86
        } else if starts_with(&["aarch64", "arm64"]) {
            Self::Aarch64
        } else if starts_with(&["arm", "thumbv7neon", "thumbv7a"]) {
            Self::Armv7
        } else {
            Self::Other
        }
    }
}
