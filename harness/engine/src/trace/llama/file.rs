//! The user's `.gguf` files. Only their headers are read.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use driftcheck::DType;
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{WeightsEntry, read_gguf_header, stored_type};

use super::replay::LlamaReplay;
use crate::operation::stored_rows::StoredRows;
use crate::trace::decoder::TOKENS;
use crate::trace::driver::ModelDriver;
use crate::trace::format::Format;
use crate::trace::model::{Dimension, ElementType, Model, ModelInput};
use crate::trace::remedies::{Setting, Suspects};
use crate::trace::replay::Replay;

/// The scores of the next token.
pub const OUTPUT: &str = "logits";
const EMBEDDINGS: &str = "token_embd.weight";

/// llama.cpp's flash attention narrows a cache to f16, so a wider one helps only without that.
const SETTINGS: [&[(&str, &str)]; 5] = [
    &[("flash_attn", "off")],
    &[("repack", "off")],
    &[("cache_type", "f32")],
    &[("flash_attn", "off"), ("cache_type", "f32")],
    &[
        ("flash_attn", "off"),
        ("cache_type", "f32"),
        ("repack", "off"),
    ],
];

/// The weights whose type we have, by name.
pub type Weights = HashMap<String, StoredRows>;

pub struct GgufModel {
    /// A large model is split into several.
    parts: Vec<PathBuf>,
    bytes: u64,
    inputs: [ModelInput; 1],
    weights: Arc<Weights>,
}

/// How llama.cpp ends the name of one of `count` parts.
fn ending(part: usize, count: usize) -> String {
    format!("-{part:05}-of-{count:05}.gguf")
}

fn parts_of(path: &Path) -> Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let numbered = || {
        let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (stem, part) = rest.rsplit_once('-')?;
        let (part, count) = (part.parse().ok()?, count.parse().ok()?);
        (name == stem.to_string() + &ending(part, count) && (1..100_000).contains(&count))
            .then_some((stem, part, count))
    };
    match numbered() {
        None => Ok(vec![path.to_owned()]),
        Some((stem, 1, count)) => {
            Ok(Vec::from_iter((1..=count).map(|part| {
                path.with_file_name(stem.to_string() + &ending(part, count))
            })))
        }
        Some((stem, _, count)) => Err(Place::file(path.display()).error(format!(
            "this is a later part of a model; give its first, {stem}{}",
            ending(1, count)
        ))),
    }
}

/// `None` if we lack its type.
fn stored_rows(entry: &WeightsEntry, path: &Path) -> Option<StoredRows> {
    let (dtype, blocks) = stored_type(&entry.type_name).ok()?;
    let (&depth, outer) = entry.shape.split_last()?;
    Some(StoredRows {
        path: path.to_owned(),
        start: entry.start,
        rows: outer.iter().fold(1, |rows: usize, &length| {
            rows.saturating_mul(length as usize)
        }),
        depth: u32::try_from(depth).ok()? as usize,
        dtype,
        blocks,
    })
}

impl GgufModel {
    pub fn read(path: &Path) -> Result<Self> {
        let parts = parts_of(path)?;
        let (mut bytes, mut weights, mut tokens) = (0, Weights::new(), None);
        for part in &parts {
            let damaged = |cause| {
                Place::file(part.display()).error(format!("this is not a whole GGUF file: {cause}"))
            };
            let file = File::open(part).map_err(io_error(part))?;
            let length = file.metadata().map_err(io_error(part))?.len();
            for (name, entry) in
                read_gguf_header(file).map_err(|cause| damaged(cause.to_string()))?
            {
                let rows = stored_rows(&entry, part);
                let size = rows.as_ref().map_or(0, |rows| {
                    rows.rows
                        .saturating_mul(rows.row_length() * rows.dtype.size())
                });
                if entry.start.saturating_add(size as u64) > length {
                    return Err(damaged(format!(
                        "it is truncated, and ends before `{name}` does"
                    )));
                }
                if name == EMBEDDINGS {
                    tokens = entry
                        .shape
                        .first()
                        .map(|&rows| rows as usize)
                        .filter(|&rows| rows > 0);
                }
                weights.extend(rows.map(|rows| (name, rows)));
            }
            bytes += length;
        }
        let lacking = || {
            Place::file(path.display()).error(format!(
                "this is no language model: it lacks the tensor `{EMBEDDINGS}`"
            ))
        };
        let input = ModelInput {
            name: TOKENS.to_string(),
            element: ElementType::Number(DType::I64),
            shape: Some(vec![
                Dimension::Fixed(1),
                Dimension::Dynamic("tokens".to_string()),
            ]),
            is_optional: false,
            table_rows: Some(tokens.ok_or_else(lacking)?),
            head_size: None,
        };
        Ok(Self {
            parts,
            bytes,
            inputs: [input],
            weights: Arc::new(weights),
        })
    }
}

impl Model for GgufModel {
    fn format(&self) -> Format {
        Format::Gguf
    }

    fn place(&self) -> Place {
        Place::file(self.parts[0].display())
    }

    fn files(&self) -> Vec<PathBuf> {
        self.parts.clone()
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn inputs(&self) -> &[ModelInput] {
        &self.inputs
    }

    fn outputs(&self) -> Vec<String> {
        vec![OUTPUT.to_string()]
    }

    fn settings_to_try(&self, _: &Suspects) -> Result<Vec<Setting>> {
        Ok(SETTINGS.map(Setting::of).into())
    }

    fn load(&self, driver: &mut ModelDriver) -> Result<(String, Box<dyn Replay>)> {
        let name = |part: usize| format!("model{}", ending(part + 1, self.parts.len()));
        for (part, path) in self.parts.iter().enumerate() {
            driver.provide(&name(part), path)?;
        }
        Ok((
            name(0),
            Box::new(LlamaReplay::new(self.weights.clone(), self.place().file)),
        ))
    }
}
