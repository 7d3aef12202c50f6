//! A matrix of weights that stays in its file, since a model may be larger than memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use driftcheck::DType;
use driftcheck_core::blocks::{self, BlockFormat};
use driftcheck_core::tensor::Tensor;

#[derive(Clone)]
pub struct StoredRows {
    pub path: PathBuf,
    pub start: u64,
    pub rows: usize,
    /// The values in a row.
    pub depth: usize,
    pub dtype: DType,
    /// If its elements are the bytes of blocks.
    pub blocks: Option<&'static BlockFormat>,
}

impl StoredRows {
    /// The elements in a row.
    pub fn row_length(&self) -> usize {
        self.blocks.map_or(self.depth, |format| {
            self.depth / format.values * format.bytes
        })
    }

    /// Some of its rows. `None` if the file no longer has them.
    pub fn read(&self, rows: &[usize]) -> Option<Tensor> {
        let mut tensor = Tensor::junk(self.dtype, &[rows.len(), self.row_length()]);
        let (file, length) = (
            File::open(&self.path).ok()?,
            self.row_length() * self.dtype.size(),
        );
        for (bytes, &row) in tensor.bytes_mut().chunks_mut(length).zip(rows) {
            file.read_exact_at(bytes, self.start + (row * length) as u64)
                .ok()?;
        }
        Some(tensor)
    }

    /// The format that ggml quantizes activations to, if the weights are blocks.
    pub fn partner(&self) -> Option<&'static BlockFormat> {
        let name = match self.blocks?.name {
            "q4_1" | "q5_1" => "q8_1",
            "q4_K" | "q5_K" | "q6_K" => "q8_K",
            _ => "q8_0",
        };
        blocks::find(name).ok()
    }
}
