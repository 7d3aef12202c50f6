//! The list of tensors in a GGUF file. It takes what ggml takes: metadata is skipped, whatever its keys and text are.

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read};

use super::weights::{Entry, Header};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USUAL_ALIGNMENT: u64 = 32;
const MOST_DIMENSIONS: u32 = 4;
/// The format allows no longer key, and a tensor's name is far shorter.
const LONGEST_NAME: u64 = 65_535;

// The numbers of some of the metadata's types.
const U32: u32 = 4;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// ggml's types, in the order of their numbers. A dash stands for one that was withdrawn.
const TYPE_NAMES: &str = "F32 F16 Q4_0 Q4_1 - - Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K \
    IQ2_XXS IQ2_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 - - - \
    TQ1_0 TQ2_0 - - - MXFP4 NVFP4";

struct Reader {
    file: BufReader<File>,
    position: u64,
    length: u64,
}

impl Reader {
    fn advance(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.length - self.position {
            return Err("it ends inside its header".into());
        }
        self.position += bytes;
        Ok(())
    }

    fn skip(&mut self, bytes: u64) -> Result<()> {
        self.advance(bytes)?;
        Ok(self.file.seek_relative(bytes.try_into()?)?)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.advance(N as u64)?;
        let mut bytes = [0; N];
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn name(&mut self) -> Result<String> {
        let length = self.u64()?;
        self.advance(length)?;
        if length > LONGEST_NAME {
            return Err(format!(
                "it has a name of {length} bytes, over the limit of {LONGEST_NAME}"
            )
            .into());
        }
        let mut name = vec![0; length as usize];
        self.file.read_exact(&mut name)?;
        Ok(String::from_utf8_lossy(&name).into_owned())
    }

    fn check_start(&mut self) -> Result<()> {
        if self.bytes()? != *b"GGUF" {
            return Err("it does not start with `GGUF`".into());
        }
        match self.u32()? {
            2 | 3 => Ok(()),
            version if matches!(version.swap_bytes(), 1..=3) => Err("it is big-endian".into()),
            version => Err(format!("it has version {version}, and ggml reads 2 and 3").into()),
        }
    }

    /// Reads `count` entries of metadata, and returns the alignment that they set.
    fn alignment(&mut self, count: u64) -> Result<u64> {
        let mut alignment = USUAL_ALIGNMENT;
        for _ in 0..count {
            let key = self.name()?;
            match (key.as_str(), self.u32()?) {
                ("general.alignment", U32) => alignment = self.u32()?.into(),
                ("general.alignment", _) => return Err("its alignment is not a u32".into()),
                (_, ARRAY) => {
                    let (kind, count) = (self.u32()?, self.u64()?);
                    self.skip_values(&key, kind, count)?;
                }
                (_, kind) => self.skip_values(&key, kind, 1)?,
            }
        }
        if !alignment.is_power_of_two() {
            return Err(format!("its alignment of {alignment} is not a power of two").into());
        }
        Ok(alignment)
    }

    fn skip_values(&mut self, key: &str, kind: u32, count: u64) -> Result<()> {
        let size: u64 = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            STRING => {
                for _ in 0..count {
                    let length = self.u64()?;
                    self.skip(length)?;
                }
                return Ok(());
            }
            _ => return Err(format!("`{key}` holds values of the invalid type {kind}").into()),
        };
        self.skip(count.saturating_mul(size))
    }

    /// Its `start` counts from the start of the data.
    fn tensor(&mut self, name: &str) -> Result<Entry> {
        let rank = self.u32()?;
        if rank > MOST_DIMENSIONS {
            return Err(format!(
                "`{name}` has {rank} dimensions, and ggml takes {MOST_DIMENSIONS}"
            )
            .into());
        }
        let mut shape = (0..rank).map(|_| self.u64()).collect::<Result<Vec<_>>>()?;
        shape.reverse();
        let number = self.u32()?;
        let known = TYPE_NAMES.split(' ').nth(number as usize);
        let known = known.filter(|&name| name != "-");
        Ok(Entry {
            type_name: known.map_or(format!("ggml's number {number}"), String::from),
            shape,
            start: self.u64()?,
        })
    }
}

pub fn read_header(file: File) -> Result<Header> {
    let mut reader = Reader {
        length: file.metadata()?.len(),
        file: BufReader::new(file),
        position: 0,
    };
    reader.check_start()?;
    let (tensor_count, metadata_count) = (reader.u64()?, reader.u64()?);
    let alignment = reader.alignment(metadata_count)?;
    let mut header = Header::new();
    for _ in 0..tensor_count {
        let name = reader.name()?;
        if header.insert(name.clone(), reader.tensor(&name)?).is_some() {
            return Err(format!("it has two tensors called `{name}`").into());
        }
    }
    let data_start = reader.position.next_multiple_of(alignment);
    for entry in header.values_mut() {
        entry.start = entry.start.saturating_add(data_start);
    }
    Ok(header)
}
