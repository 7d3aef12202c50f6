//! Tensors kept on disk, since those of a whole run can be many times what the run itself holds.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::files::io_error;
use driftcheck_core::tensor::Tensor;

struct Entry {
    dtype: DType,
    shape: Vec<usize>,
    offset: u64,
    bytes: u64,
}

pub struct Store {
    /// It has no name, so it goes away however the command ends.
    file: File,
    folder: PathBuf,
    length: u64,
    entries: HashMap<String, Entry>,
}

impl Store {
    pub fn new(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(io_error(folder))?;
        Ok(Self {
            file: tempfile::tempfile_in(folder).map_err(io_error(folder))?,
            folder: folder.to_owned(),
            length: 0,
            entries: HashMap::new(),
        })
    }

    pub fn holding(folder: &Path, tensors: &HashMap<String, Tensor>) -> Result<Self> {
        let mut store = Self::new(folder)?;
        for (name, tensor) in tensors {
            store.put(name, tensor)?;
        }
        Ok(store)
    }

    pub fn put(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        let written = self.file.write_all_at(tensor.bytes(), self.length);
        written.map_err(io_error(&self.folder))?;
        let entry = Entry {
            dtype: tensor.dtype(),
            shape: tensor.shape().to_vec(),
            offset: self.length,
            bytes: tensor.bytes().len() as u64,
        };
        self.length += entry.bytes;
        self.entries.insert(name.to_string(), entry);
        Ok(())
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
        self.entries.contains_key(name)
    }

    pub fn dtype(&self, name: &str) -> Option<DType> {
        self.entries.get(name).map(|entry| entry.dtype)
    }

    /// The tensor `name` must be here.
    pub fn shape(&self, name: &str) -> &[usize] {
        &self.entries[name].shape
    }

    /// The size of the tensor `name`, or 0 if it is not here.
    pub fn bytes(&self, name: &str) -> u64 {
        self.entries.get(name).map_or(0, |entry| entry.bytes)
    }

    pub fn find(&self, name: &str) -> Result<Option<Tensor>> {
        self.has(name).then(|| self.get(name)).transpose()
    }

    /// The tensor `name`, which must be here.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        let entry = &self.entries[name];
        let mut tensor = Tensor::junk(entry.dtype, &entry.shape);
        let read = self.file.read_exact_at(tensor.bytes_mut(), entry.offset);
        read.map_err(io_error(&self.folder))?;
        Ok(tensor)
    }
}
