//! Tensors in GGUF and safetensors files. Only the header and the rows that a case asks for are
//! read.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use driftcheck_core::blocks::{BlockFormat, FORMATS};
use driftcheck_core::number::{DType, parse_dtype};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};
use driftcheck_core::wording::unknown;

use super::gguf;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The safetensors format allows no longer header.
const LONGEST_HEADER: u64 = 100_000_000;

/// A tensor as a file's header lists it.
pub struct Entry {
    pub type_name: String,
    /// In values, outermost first.
    pub shape: Vec<u64>,
    pub start: u64,
}

pub type Header = BTreeMap<String, Entry>;

fn read_safetensors_header(mut file: File) -> Result<Header> {
    let mut length = [0; 8];
    file.read_exact(&mut length)
        .map_err(|_| "the file is truncated, inside its header")?;
    let length = u64::from_le_bytes(length);
    if length > LONGEST_HEADER {
        return Err(format!(
            "its header would be {length} bytes, over the limit of {LONGEST_HEADER}"
        )
        .into());
    }
    let metadata: safetensors::tensor::Metadata =
        serde_json::from_reader(BufReader::new(file.take(length)))?;
    let mut header = Header::new();
    for (name, info) in metadata.tensors() {
        let entry = Entry {
            type_name: info.dtype.to_string(),
            shape: info.shape.iter().map(|&length| length as u64).collect(),
            start: 8 + length + info.data_offsets.0 as u64,
        };
        header.insert(name, entry);
    }
    Ok(header)
}

/// A model's header can hold its whole vocabulary, and many cases may name one model, so each is
/// read once.
fn header_of(path: &Path) -> Result<Arc<Header>> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Arc<Header>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(header) = known.get(path) {
        return Ok(header.clone());
    }
    let header = match path.extension().and_then(|extension| extension.to_str()) {
        Some("gguf") => gguf::read_header(File::open(path)?)
            .map_err(|cause| format!("this is not a whole GGUF file: {cause}"))?,
        Some("safetensors") => read_safetensors_header(File::open(path)?)
            .map_err(|cause| format!("this is not a whole safetensors file: {cause}"))?,
        _ => return Err("only a .gguf or .safetensors file has named tensors".into()),
    };
    let header = Arc::new(header);
    known.insert(path.to_path_buf(), Arc::clone(&header));
    Ok(header)
}

/// The element type, and the format if the elements are the bytes of blocks.
pub fn stored_type(type_name: &str) -> Result<(DType, Option<&'static BlockFormat>)> {
    let mut formats = FORMATS.iter();
    if let Some(format) = formats.find(|format| format.name.eq_ignore_ascii_case(type_name)) {
        return Ok((DType::U8, Some(format)));
    }
    let name = match type_name {
        "F8_E4M3" => "f8e4m3fn".to_string(),
        other => other.to_lowercase().replace('_', ""),
    };
    let dtype = parse_dtype(&name)
        .map_err(|_| format!("its type is {type_name}, which driftcheck does not have"))?;
    Ok((dtype, None))
}

/// Which rows to read. A row runs along the last axis.
pub struct RowChoice {
    pub first: Option<u64>,
    pub count: Option<u64>,
}

pub struct Weights {
    path: PathBuf,
    start: u64,
    /// Of the chosen rows, as they are stored. It has no name.
    pub stored: Spec,
}

impl Weights {
    pub fn open(path: &Path, name: &str, rows: &RowChoice) -> Result<Self> {
        let header = header_of(path)?;
        let entry = header
            .get(name)
            .ok_or_else(|| unknown("tensor", name, header.keys().map(String::as_str)))?;
        let (dtype, blocks) = stored_type(&entry.type_name)?;
        let (&row_length, outer) = entry.shape.split_last().unwrap_or((&1, &[]));
        let all_rows = outer
            .iter()
            .fold(1, |product: u64, &length| product.saturating_mul(length));
        let first = rows.first.unwrap_or(0);
        let count = rows.count.unwrap_or(all_rows.saturating_sub(first));
        if first.saturating_add(count) > all_rows || (first >= all_rows && rows.first.is_some()) {
            return Err(format!(
                "`{name}` has {all_rows} rows, which is too few to take {count} from row {first} on"
            )
            .into());
        }

        let (shape, row_bytes) = match blocks {
            Some(format) if row_length % format.values as u64 != 0 => {
                let format = format.name;
                return Err(format!("a row of `{name}` is not whole blocks of {format}").into());
            }
            Some(format) => {
                let in_a_row = row_length / format.values as u64;
                let block_bytes = format.bytes as u64;
                let shape = vec![count.saturating_mul(in_a_row), block_bytes];
                (shape, in_a_row.saturating_mul(block_bytes))
            }
            None => {
                let is_whole = rows.first.is_none() && rows.count.is_none();
                let shape = if is_whole {
                    entry.shape.clone()
                } else {
                    vec![count, row_length]
                };
                (shape, row_length.saturating_mul(dtype.size() as u64))
            }
        };
        let shape: Vec<usize> = shape
            .into_iter()
            .map(|length| length.try_into().unwrap_or(usize::MAX))
            .collect();
        element_count(&shape).map_err(|cause| format!("{cause}; take fewer with `rows`"))?;
        let start = entry.start.saturating_add(first.saturating_mul(row_bytes));
        if start.saturating_add(count.saturating_mul(row_bytes)) > path.metadata()?.len() {
            return Err(format!("the file is truncated, inside `{name}`").into());
        }
        Ok(Self {
            path: path.to_path_buf(),
            start,
            stored: Spec {
                blocks,
                ..Spec::new("", dtype, &shape)
            },
        })
    }

    /// Says why, if the tensor cannot be read as `dtype` in `shape`. Only f32 can stand for another
    /// type: a narrower float.
    pub fn check(&self, dtype: DType, shape: &[usize]) -> Result<()> {
        let stored = &self.stored;
        let is_widened = dtype == DType::F32 && stored.dtype.is_float() && stored.dtype.bits() < 32;
        if dtype != stored.dtype && !is_widened {
            let holds = stored.blocks.map_or(stored.dtype.to_string(), |format| {
                format!("{} blocks, which are u8", format.name)
            });
            return Err(format!("the tensor holds {holds}, and not {dtype}").into());
        }
        if shape.iter().product::<usize>() != stored.element_count() {
            return Err(format!(
                "the tensor has the shape {:?}, which does not fill {shape:?}",
                stored.shape
            )
            .into());
        }
        Ok(())
    }

    pub fn read(&self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let mut stored = Tensor::junk(self.stored.dtype, shape);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(stored.bytes_mut())?;
        if dtype == stored.dtype() {
            return Ok(stored);
        }
        Ok(Tensor::from_values(dtype, shape, |index| {
            stored.value(index)
        }))
    }
}
