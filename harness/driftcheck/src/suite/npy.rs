//! NumPy's `.npy` files. The header is read and checked first, so that nothing is allocated on its word alone.

use std::error::Error;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::document::{Node, Source};
use crate::number::{DType, parse_dtype};
use crate::tensor::{Tensor, element_count};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// NumPy itself refuses a longer header.
const LONGEST_HEADER: usize = 10_000;

pub struct Npy {
    path: PathBuf,
    pub dtype: DType,
    pub shape: Vec<usize>,
    big_endian: bool,
    fortran_order: bool,
    data_start: u64,
}

/// The type, whether the order is Fortran's, and the shape.
fn read_header(file: &mut File) -> Result<(String, bool, Vec<usize>)> {
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        file.read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(|_| "the file is truncated, inside its .npy header")
    };
    let length_bytes = match take(8)?[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => take(2)?,
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _] => take(4)?,
        _ => return Err("this is not a .npy file of version 1 to 3".into()),
    };
    let length = length_bytes
        .iter()
        .rfold(0, |length, &byte| length << 8 | usize::from(byte));
    if length > LONGEST_HEADER {
        return Err(format!("the header is over the limit of {LONGEST_HEADER} bytes").into());
    }
    let text = String::from_utf8(take(length)?)?;
    // With these few changes, the Python dictionary is a TOML inline table.
    let changes = [
        (":", "="),
        ("(", "["),
        (")", "]"),
        ("True", "true"),
        ("False", "false"),
    ];
    let table = changes
        .into_iter()
        .fold(text, |text, (python, toml)| text.replace(python, toml));
    let fields = Source::new("", format!("header = {table}")).parse(|top| {
        let header = top.require("header")?;
        let shape = header
            .require("shape")?
            .list(|dim| dim.integer(0..=usize::MAX))?;
        Ok((
            header.require("descr").and_then(Node::string)?,
            header.require("fortran_order")?.bool()?,
            shape,
        ))
    });
    fields.map_err(|error| {
        format!(
            "the header is not that of a plain array: {}",
            error.problems[0].cause
        )
        .into()
    })
}

/// The type that `descr`, less its byte order, names. NumPy has no type for some of ours.
fn stored_dtype(descr: &str, wanted: Option<DType>) -> Result<DType> {
    let unusable = || format!("the file holds NumPy type `{descr}`, which is no dtype of ours");
    let (kind, size) = descr.split_at_checked(1).ok_or_else(unusable)?;
    let size: u8 = size.parse().map_err(|_| unusable())?;
    let own = parse_dtype(&format!("{kind}{}", 8 * u32::from(size))).ok();
    let is_carrier = |wanted: DType| match wanted {
        DType::I4 => own == Some(DType::I8),
        DType::U4 => own == Some(DType::U8),
        DType::Bf16 | DType::F8E4M3Fn | DType::F8E5M2 => {
            usize::from(size) == wanted.size() && (kind == "u" || kind == "V" || own.is_none())
        }
        _ => false,
    };
    match (wanted, own) {
        (Some(wanted), _) if own == Some(wanted) || is_carrier(wanted) => Ok(wanted),
        (Some(wanted), Some(own)) => {
            Err(format!("the file holds {own}, but the case says {wanted}").into())
        }
        (_, own) => Ok(own.ok_or_else(unusable)?),
    }
}

impl Npy {
    /// `dtype` and `shape` are what the case says, if it does.
    pub fn open(path: &Path, dtype: Option<DType>, shape: Option<&[usize]>) -> Result<Self> {
        let mut file = File::open(path)?;
        let (descr, fortran_order, own_shape) = read_header(&mut file)?;
        let dtype = stored_dtype(descr.trim_start_matches(['<', '>', '|', '=']), dtype)?;
        let needed = (element_count(&own_shape)? * dtype.size()) as u64;
        if let Some(shape) = shape.filter(|&shape| shape != own_shape) {
            return Err(
                format!("the file has shape {own_shape:?}, but the case says {shape:?}").into(),
            );
        }
        let data_start = file.stream_position()?;
        match file.metadata()?.len() - data_start {
            present if present < needed => {
                Err(format!("the file is truncated: {present} of {needed} bytes of data").into())
            }
            _ => Ok(Self {
                path: path.to_owned(),
                dtype,
                shape: own_shape,
                big_endian: descr.starts_with('>'),
                fortran_order,
                data_start,
            }),
        }
    }

    /// `shape` has as many elements as the file's own.
    pub fn read(&self, shape: &[usize]) -> Result<Tensor> {
        let mut tensor = Tensor::junk(self.dtype, shape);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.data_start))?;
        file.read_exact(tensor.bytes_mut())?;
        if self.big_endian {
            tensor
                .bytes_mut()
                .chunks_mut(self.dtype.size())
                .for_each(<[u8]>::reverse);
        }
        if self.fortran_order {
            tensor = Tensor::from_bits(self.dtype, shape, |index| {
                tensor.bits(self.column_major(index))
            });
        }
        let (low, high) = self.dtype.codes();
        let is_outside = |&index: &usize| !(low..=high).contains(&tensor.integer(index));
        match (self.dtype.bits() == 4)
            .then(|| (0..tensor.len()).find(is_outside))
            .flatten()
        {
            Some(index) => Err(format!(
                "element {index} is {}, which does not fit {}",
                tensor.show(index),
                self.dtype
            )
            .into()),
            None => Ok(tensor),
        }
    }

    fn column_major(&self, row_major: usize) -> usize {
        self.shape
            .iter()
            .rfold((0, row_major), |(at, rest), &dim| {
                (at * dim + rest % dim, rest / dim)
            })
            .0
    }
}
