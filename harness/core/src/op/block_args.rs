//! Reading an op's block formats, and the inputs that have them.

use super::args::Args;
use crate::blocks::{self, BlockFormat};
use crate::fields::Result;
use crate::max_size::TENSOR_ELEMENTS;
use crate::number::{DType, INFERENCE_FLOATS};
use crate::spec::Spec;

impl Args<'_> {
    /// The format that the parameter `key` names.
    pub fn block_format(&mut self, key: &str) -> Result<&'static BlockFormat> {
        let field = self.require(key)?;
        let format = blocks::find(field.text()?).map_err(|cause| field.error(cause))?;
        self.send(key, format.name);
        Ok(format)
    }

    /// The number of blocks that the floats of `spec` fill.
    fn whole_blocks(&self, spec: &Spec, format: &BlockFormat) -> Result<usize> {
        let (count, name) = (spec.element_count(), format.name);
        let must = format!(
            "have a whole number of {name} blocks of {} values, but it has {count}",
            format.values
        );
        self.ensure(count.is_multiple_of(format.values), &spec.name, must)?;
        Ok(count / format.values)
    }

    /// For an f32 input that is to be quantized: the number of blocks that it fills.
    pub fn values_in_blocks(&mut self, name: &str, format: &'static BlockFormat) -> Result<usize> {
        let spec = self.plain(name, &[DType::F32])?;
        let count = self.whole_blocks(&spec, format)?;
        self.as_read.push(Spec {
            blocks: Some(format),
            ..spec
        });
        Ok(count)
    }

    /// For an input of blocks: their number. The case may give floats instead, which are then
    /// packed.
    pub fn packed(&mut self, name: &str, format: &'static BlockFormat) -> Result<usize> {
        let spec = self.plain(name, &[&[DType::U8][..], &INFERENCE_FLOATS].concat())?;
        let count = if spec.dtype.is_float() {
            self.whole_blocks(&spec, format)?
        } else {
            if let Some(stored) = spec.blocks {
                let must = format!("hold {} blocks, but it holds {}", format.name, stored.name);
                self.ensure(stored == format, name, must)?;
            }
            let (bytes, shape) = (format.bytes, &spec.shape);
            let must = format!(
                "have the shape [blocks, {bytes}], as a {} block has {bytes} bytes, but it has {shape:?}",
                format.name
            );
            self.ensure(shape.len() == 2 && shape[1] == bytes, name, must)?;
            shape[0]
        };
        let values = count as u64 * format.values as u64;
        let limit = TENSOR_ELEMENTS as u64;
        let is_within = values <= limit && count * format.bytes <= limit as usize;
        self.ensure(
            is_within,
            name,
            format!("not be over the limit of {limit} values or bytes"),
        )?;
        self.as_read.push(Spec::of_blocks(name, format, count));
        Ok(count)
    }
}
