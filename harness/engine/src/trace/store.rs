//! Tensors kept on disk, since those of a whole run can be many times what the run itself holds.
//!
//! A driver on this machine reads and writes them there itself, so that they cross no pipe.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck_core::tensor::Tensor;

/// A runtime aligns its own tensors so, and some kernels add in another order where one is not.
const ALIGNMENT: u64 = 64;

struct Backing {
    /// It has no name, so it goes away however the command ends.
    file: File,
    folder: PathBuf,
}

/// Where one tensor is kept.
#[derive(Clone)]
pub struct Slot {
    backing: Arc<Backing>,
    pub offset: u64,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

pub struct Store {
    backing: Arc<Backing>,
    length: u64,
    slots: HashMap<String, Slot>,
}

impl Slot {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    fn bytes_of(&self, elements: usize) -> u64 {
        elements as u64 * u64::from(self.dtype.bits().div_ceil(8))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_of(self.elements())
    }

    /// By which another process can open the file, where there is a `/proc`.
    pub fn path(&self) -> String {
        format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            self.backing.file.as_raw_fd()
        )
    }

    fn read_from(&self, first: usize, shape: &[usize]) -> Result<Tensor> {
        let mut tensor = Tensor::junk(self.dtype, shape);
        let read = self
            .backing
            .file
            .read_exact_at(tensor.bytes_mut(), self.offset + self.bytes_of(first));
        read.map_err(io_error(&self.backing.folder))?;
        Ok(tensor)
    }

    pub fn read(&self) -> Result<Tensor> {
        self.read_from(0, &self.shape)
    }

    pub fn read_part(&self, elements: Range<usize>) -> Result<Tensor> {
        self.read_from(elements.start, &[elements.len()])
    }
}

impl Store {
    pub fn new(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(io_error(folder))?;
        let backing = Backing {
            file: tempfile::tempfile_in(folder).map_err(io_error(folder))?,
            folder: folder.to_owned(),
        };
        Ok(Self {
            backing: Arc::new(backing),
            length: 0,
            slots: HashMap::new(),
        })
    }

    pub fn holding(folder: &Path, tensors: &HashMap<String, Tensor>) -> Result<Self> {
        let mut store = Self::new(folder)?;
        for (name, tensor) in tensors {
            store.put(name, tensor)?;
        }
        Ok(store)
    }

    pub fn folder(&self) -> &Path {
        &self.backing.folder
    }

    /// Makes room for a tensor that the caller is to write.
    pub fn reserve(&mut self, name: &str, dtype: DType, shape: &[usize]) -> Slot {
        let slot = Slot {
            backing: self.backing.clone(),
            offset: self.length.next_multiple_of(ALIGNMENT),
            dtype,
            shape: shape.to_vec(),
        };
        self.length = slot.offset + slot.bytes();
        self.slots.insert(name.to_string(), slot.clone());
        slot
    }

    pub fn put(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        let slot = self.reserve(name, tensor.dtype(), tensor.shape());
        let written = self.backing.file.write_all_at(tensor.bytes(), slot.offset);
        written.map_err(io_error(self.folder()))
    }

    /// Leaves out the names that have no value.
    pub fn put_all(&mut self, names: &[String], values: Vec<Option<Tensor>>) -> Result<()> {
        for (name, value) in names.iter().zip(values) {
            if let Some(tensor) = value {
                self.put(name, &tensor)?;
            }
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.slots.contains_key(name)
    }

    pub fn dtype(&self, name: &str) -> Option<DType> {
        self.slots.get(name).map(|slot| slot.dtype)
    }

    /// The size of the tensor `name`, or 0 if it is not here.
    pub fn bytes(&self, name: &str) -> u64 {
        self.slots.get(name).map_or(0, Slot::bytes)
    }

    pub fn find(&self, name: &str) -> Result<Option<Tensor>> {
        self.slots.get(name).map(Slot::read).transpose()
    }

    /// The tensor `name` must be here, as for `get`.
    pub fn slot(&self, name: &str) -> &Slot {
        &self.slots[name]
    }

    pub fn get(&self, name: &str) -> Result<Tensor> {
        self.slot(name).read()
    }
}
