//! Short fingerprints that tell whether something has changed. They are stored, so they never
//! change themselves.

use std::io::{self, Read};

use xxhash_rust::xxh3::Xxh3Default;

#[derive(Default)]
pub struct Digest(Xxh3Default);

impl Digest {
    /// Parts carry their length, so that moving a byte from one to the next shows.
    #[must_use]
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    /// Like `with`, for a part of `length` bytes that may be too large to hold.
    pub fn with_stream(mut self, length: u64, mut part: impl Read) -> io::Result<Self> {
        self.0.update(&length.to_le_bytes());
        let mut buffer = vec![0; 1 << 16];
        loop {
            match part.read(&mut buffer)? {
                0 => return Ok(self),
                count => self.0.update(&buffer[..count]),
            }
        }
    }

    pub fn finish(self) -> String {
        format!("{:016x}", self.0.digest())
    }
}
