//! NumPy's `.npy` files. The header is checked against the limits and the file's size before any
//! memory is set aside for the data.

use std::error::Error;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use driftcheck_core::number::{DType, parse_dtype};
use driftcheck_core::tensor::{Tensor, element_count};

use crate::document::{Node, Source};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// NumPy itself refuses a longer header.
const LONGEST_HEADER: usize = 10_000;
const TRUNCATED_HEADER: &str = "the file is truncated, inside its .npy header";

/// A file that a case names, whose header has been checked.
pub struct Npy {
    path: PathBuf,
    pub dtype: DType,
    pub shape: Vec<usize>,
    header: Header,
}

/// A whole array. Booleans are held as `u8`.
pub struct Array {
    pub tensor: Tensor,
    pub is_boolean: bool,
}

struct Header {
    /// NumPy's name for the type, such as `<f4`: a byte order, a kind, and a size in bytes.
    descr: String,
    fortran_order: bool,
    shape: Vec<usize>,
    data_start: u64,
}

fn read_header_bytes<const COUNT: usize>(file: &mut impl Read) -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    file.read_exact(&mut bytes).map_err(|_| TRUNCATED_HEADER)?;
    Ok(bytes)
}

fn read_header(file: &mut impl Read) -> Result<Header> {
    let (text_start, length) = match read_header_bytes(file)? {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => {
            (10, u16::from_le_bytes(read_header_bytes(file)?).into())
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _] => {
            (12, u32::from_le_bytes(read_header_bytes(file)?) as usize)
        }
        _ => return Err("this is not a .npy file of version 1 to 3".into()),
    };
    if length > LONGEST_HEADER {
        return Err(format!("the header is over the limit of {LONGEST_HEADER} bytes").into());
    }
    let mut text = vec![0; length];
    file.read_exact(&mut text).map_err(|_| TRUNCATED_HEADER)?;
    parse_header(&String::from_utf8(text)?, (text_start + length) as u64)
}

fn parse_header(dictionary: &str, data_start: u64) -> Result<Header> {
    // With these few changes, the Python dictionary is a TOML inline table.
    let table = dictionary
        .replace(':', "=")
        .replace('(', "[")
        .replace(')', "]")
        .replace("True", "true")
        .replace("False", "false");
    let header = Source::new("", format!("header = {table}")).parse(|top| {
        let header = top.require("header")?;
        let dimension = |node: Node<'_>| node.integer(0..=usize::MAX);
        Ok(Header {
            shape: header.require("shape")?.list(dimension)?,
            descr: header.require("descr")?.string()?,
            fortran_order: header.require("fortran_order")?.bool()?,
            data_start,
        })
    });
    header.map_err(|error| {
        let cause = &error.problems[0].cause;
        format!("the header is not that of a plain array: {cause}").into()
    })
}

/// The dtype that a NumPy type such as `f4` is, if we have it.
fn own_dtype(numpy_type: &str) -> Option<DType> {
    // The ml_dtypes package saves its float8_e5m2 as a float of one byte.
    if numpy_type == "f1" {
        return Some(DType::F8E5M2);
    }
    let (kind, size) = numpy_type.split_at_checked(1)?;
    let bits = 8 * u32::from(size.parse::<u8>().ok()?);
    parse_dtype(&format!("{kind}{bits}")).ok()
}

/// The NumPy types that can carry a dtype that NumPy lacks. `V` is raw bytes, which is how
/// ml_dtypes saves most of its types.
fn carriers(dtype: DType) -> &'static [&'static str] {
    match dtype {
        DType::I4 => &["i1"],
        DType::U4 => &["u1"],
        DType::Bf16 => &["u2", "V2"],
        DType::F8E4M3Fn | DType::F8E5M2 => &["u1", "V1"],
        _ => &[],
    }
}

/// The dtype to read the file as. `wanted` is what the case says, if it does.
fn stored_dtype(descr: &str, wanted: Option<DType>) -> Result<DType> {
    let numpy_type = descr.trim_start_matches(['<', '>', '|', '=']);
    match (own_dtype(numpy_type), wanted) {
        (_, Some(wanted)) if carriers(wanted).contains(&numpy_type) => Ok(wanted),
        (Some(own), Some(wanted)) if own != wanted => {
            Err(format!("the file holds {own}, but the case says {wanted}").into())
        }
        (Some(own), _) => Ok(own),
        (None, _) => Err(format!(
            "the file holds NumPy type `{numpy_type}`, which is no dtype of ours"
        )
        .into()),
    }
}

impl Npy {
    /// `dtype` and `shape` are what the case says, if it does.
    pub fn open(path: &Path, dtype: Option<DType>, shape: Option<&[usize]>) -> Result<Self> {
        let mut file = File::open(path)?;
        let header = read_header(&mut file)?;
        let dtype = stored_dtype(&header.descr, dtype)?;
        element_count(&header.shape)?;
        if let Some(shape) = shape.filter(|&shape| shape != header.shape) {
            let own = header.shape;
            return Err(format!("the file has shape {own:?}, but the case says {shape:?}").into());
        }
        header.check_size(dtype, file.metadata()?.len())?;
        Ok(Self {
            path: path.to_owned(),
            dtype,
            shape: header.shape.clone(),
            header,
        })
    }

    /// `shape` has as many elements as the file's own.
    pub fn read(&self, shape: &[usize]) -> Result<Tensor> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.header.data_start))?;
        self.header.read_data(&mut file, self.dtype, shape)
    }
}

impl Array {
    /// Reads a `.npy` file that is `length` bytes long.
    pub fn read(file: &mut impl Read, length: u64) -> Result<Self> {
        let header = read_header(file)?;
        let is_boolean = header.descr == "|b1";
        let dtype = if is_boolean {
            DType::U8
        } else {
            stored_dtype(&header.descr, None)?
        };
        header.check_size(dtype, length)?;
        let tensor = header.read_data(file, dtype, &header.shape)?;
        Ok(Self { tensor, is_boolean })
    }
}

/// A `.npy` file that holds `tensor`. `None` if NumPy lacks its type.
pub fn to_npy(tensor: &Tensor) -> Option<Vec<u8>> {
    const START: &[u8] = b"\x93NUMPY\x01\x00";
    let dtype = tensor.dtype();
    let numpy_type = format!("{}{}", &dtype.name()[..1], dtype.size());
    if own_dtype(&numpy_type) != Some(dtype) {
        return None;
    }
    let shape = String::from_iter(tensor.shape().iter().map(|length| format!("{length}, ")));
    let header =
        format!("{{'descr': '<{numpy_type}', 'fortran_order': False, 'shape': ({shape})}}");
    // The header has its length before it and a newline after it, and ends on a multiple of 64.
    let around = START.len() + 3;
    let width = (around + header.len()).next_multiple_of(64) - around;
    let header = format!("{header:width$}\n");
    let length = (header.len() as u16).to_le_bytes();
    Some([START, &length, header.as_bytes(), tensor.bytes()].concat())
}

impl Header {
    fn check_size(&self, dtype: DType, file_length: u64) -> Result<()> {
        let needed = (element_count(&self.shape)? * dtype.size()) as u64;
        let present = file_length.saturating_sub(self.data_start);
        if present < needed {
            return Err(
                format!("the file is truncated: {present} of {needed} bytes of data").into(),
            );
        }
        Ok(())
    }

    fn read_data(&self, file: &mut impl Read, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let mut tensor = Tensor::junk(dtype, shape);
        file.read_exact(tensor.bytes_mut())?;
        if self.descr.starts_with('>') {
            for element in tensor.bytes_mut().chunks_mut(dtype.size()) {
                element.reverse();
            }
        }
        if self.fortran_order {
            tensor = Tensor::from_bits(dtype, shape, |index| tensor.bits(self.column_major(index)));
        }
        if dtype.bits() == 4 {
            check_nibbles(&tensor)?;
        }
        Ok(tensor)
    }

    /// Where a file in Fortran's order keeps the element with this row-major index.
    fn column_major(&self, row_major: usize) -> usize {
        let mut position = 0;
        let mut rest = row_major;
        for &length in self.shape.iter().rev() {
            position = position * length + rest % length;
            rest /= length;
        }
        position
    }
}

/// A 4-bit element is stored in a whole byte, which can hold values that it cannot.
fn check_nibbles(tensor: &Tensor) -> Result<()> {
    let dtype = tensor.dtype();
    let (low, high) = dtype.codes();
    for index in 0..tensor.len() {
        if !(low..=high).contains(&tensor.integer(index)) {
            let value = tensor.show(index);
            return Err(format!("element {index} is {value}, which does not fit {dtype}").into());
        }
    }
    Ok(())
}
