//! Weights that a model keeps in files beside it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use crate::onnx::proto::Tensor;

/// Where the bytes of an external tensor are.
pub struct Stretch<'a> {
    /// The file, from the model's folder.
    pub location: &'a str,
    pub offset: u64,
    pub length: Option<u64>,
}

impl<'a> Stretch<'a> {
    pub fn of(tensor: &'a Tensor) -> Result<Self, String> {
        // As in onnxruntime, the last of several entries with one key holds.
        let entry = |key: &str| tensor.external_data.iter().rfind(|pair| pair.key == key);
        let number = |key: &str| {
            let parsed = entry(key).map(|pair| pair.value.parse()).transpose();
            parsed.map_err(|_| format!("its {key} is not a number of bytes"))
        };
        Ok(Self {
            location: &entry("location").ok_or("it names no file")?.value,
            offset: number("offset")?.unwrap_or(0),
            length: number("length")?,
        })
    }
}

pub struct WeightFile {
    pub path: PathBuf,
    pub bytes: u64,
}

/// The files of one model. Only these are sent to a driver.
pub struct WeightFiles {
    /// Where the model says that its files are.
    folder: PathBuf,
    /// That folder, and if the model is a link, the folder of the real file. A download cache
    /// keeps a model and its weights side by side, and links to both from elsewhere.
    allowed: [PathBuf; 2],
    /// By their locations.
    pub files: BTreeMap<String, WeightFile>,
}

impl WeightFiles {
    pub fn beside(model: &Path) -> std::io::Result<Self> {
        let parent = |path: PathBuf| path.parent().map(Path::to_owned).unwrap_or(path);
        let folder = parent(std::path::absolute(model)?).canonicalize()?;
        Ok(Self {
            allowed: [folder.clone(), parent(model.canonicalize()?)],
            folder,
            files: BTreeMap::new(),
        })
    }

    /// Checks where an external tensor's bytes are, and notes their file.
    pub fn add(&mut self, tensor: &Tensor) -> Result<(), String> {
        let Stretch {
            location,
            offset,
            length,
        } = Stretch::of(tensor)?;
        if !self.files.contains_key(location) {
            let file = self.find(location)?;
            self.files.insert(location.to_string(), file);
        }
        let present = self.files[location].bytes;
        let end = offset.saturating_add(length.unwrap_or(0));
        if end > present {
            return Err(format!(
                "{location} is truncated: it has {present} bytes, and the tensor ends at byte {end}"
            ));
        }
        Ok(())
    }

    fn find(&self, location: &str) -> Result<WeightFile, String> {
        let outside = || format!("its path `{location}` leads outside the model's folder");
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(stays_inside) {
            return Err(outside());
        }
        let unreadable = |error| format!("cannot read {location} beside the model: {error}");
        let path = self.folder.join(location).canonicalize();
        let path = path.map_err(unreadable)?;
        if !self.allowed.iter().any(|folder| path.starts_with(folder)) {
            return Err(outside());
        }
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(format!("`{location}` is not a file"));
        }
        Ok(WeightFile {
            path,
            bytes: metadata.len(),
        })
    }
}
