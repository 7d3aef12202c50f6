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

pub struct Npy {
    path: PathBuf,
    pub dtype: DType,
    pub shape: Vec<usize>,
    big_endian: bool,
    fortran_order: bool,
    data_start: u64,
}

struct Header {
    /// NumPy's name for the type, such as `<f4`: a byte order, a kind, and a size in bytes.
    descr: String,
    fortran_order: bool,
    shape: Vec<usize>,
}

fn read_header_bytes<const COUNT: usize>(file: &mut File) -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    file.read_exact(&mut bytes).map_err(|_| TRUNCATED_HEADER)?;
    Ok(bytes)
}

fn read_header(file: &mut File) -> Result<Header> {
    let length = match read_header_bytes(file)? {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => {
            usize::from(u16::from_le_bytes(read_header_bytes(file)?))
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _] => {
            u32::from_le_bytes(read_header_bytes(file)?) as usize
        }
        _ => return Err("this is not a .npy file of version 1 to 3".into()),
    };
    if length > LONGEST_HEADER {
        return Err(format!("the header is over the limit of {LONGEST_HEADER} bytes").into());
    }
    let mut text = vec![0; length];
    file.read_exact(&mut text).map_err(|_| TRUNCATED_HEADER)?;
    parse_header(&String::from_utf8(text)?)
}

fn parse_header(dictionary: &str) -> Result<Header> {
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
        let needed = (element_count(&header.shape)? * dtype.size()) as u64;
        if let Some(shape) = shape.filter(|&shape| shape != header.shape) {
            let own = header.shape;
            return Err(format!("the file has shape {own:?}, but the case says {shape:?}").into());
        }
        let data_start = file.stream_position()?;
        let present = file.metadata()?.len() - data_start;
        if present < needed {
            return Err(
                format!("the file is truncated: {present} of {needed} bytes of data").into(),
            );
        }
        Ok(Self {
            path: path.to_owned(),
            dtype,
            shape: header.shape,
            big_endian: header.descr.starts_with('>'),
            fortran_order: header.fortran_order,
            data_start,
        })
    }

    /// `shape` has as many elements as the file's own.
    pub fn read(&self, shape: &[usize]) -> Result<Tensor> {
        let mut tensor = Tensor::junk(self.dtype, shape);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.data_start))?;
        file.read_exact(tensor.bytes_mut())?;
        if self.big_endian {
            for element in tensor.bytes_mut().chunks_mut(self.dtype.size()) {
                element.reverse();
            }
        }
        if self.fortran_order {
            tensor = Tensor::from_bits(self.dtype, shape, |index| {
                tensor.bits(self.column_major(index))
            });
        }
        if self.dtype.bits() == 4 {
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
