//! The samples that a model is run on. Only one is in memory at a time.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Place, Result, all};
use driftcheck::internals::files::io_error;

use super::contest::Runner;
use super::format::Format;
use super::inputs::{Inputs, Sources};
use super::model::Model;
use super::prompts::{Prompt, names_a_text_file};

pub struct Samples<'a> {
    model: &'a dyn Model,
    sources: &'a Sources<'a>,
    pub folder: Option<&'a Path>,
    /// The sources that every sample has.
    shared: Vec<&'a String>,
    /// A file for each sample. Without a folder there is none, and one sample.
    own: Vec<PathBuf>,
    /// Or a prompt for each.
    prompts: Vec<Prompt>,
    /// Every file that is read.
    pub paths: Vec<PathBuf>,
}

impl<'a> Samples<'a> {
    /// Reads each sample once, so that a bad one shows before any is run.
    pub fn gather(model: &'a dyn Model, sources: &'a Sources<'a>) -> Result<Self> {
        if !sources.prompts.is_empty() || sources.files.iter().any(|file| names_a_text_file(file)) {
            return Self::of_prompts(model, sources);
        }
        let is_folder = |source: &&String| Path::new(source).is_dir();
        let (folders, shared): (Vec<_>, _) = sources.files.iter().partition(is_folder);
        let folder = match folders[..] {
            [] => None,
            [folder] => Some(Path::new(folder)),
            _ => return Err(Error::new("--input takes only one folder of samples")),
        };
        let mut samples = Self {
            model,
            sources,
            folder,
            shared,
            own: folder.map(list).transpose()?.unwrap_or_default(),
            prompts: Vec::new(),
            paths: Vec::new(),
        };
        if !samples.own.is_empty() {
            // A mistake in what they share would otherwise be told once for each sample.
            Inputs::check_files(model, &samples.shared)?;
        }
        let paths = (0..samples.len()).map(|sample| Ok(samples.read(sample)?.paths));
        samples.paths = all(paths)?.concat();
        Ok(samples)
    }

    fn of_prompts(model: &'a dyn Model, sources: &'a Sources<'a>) -> Result<Self> {
        if model.format() != Format::Gguf {
            let cause = "only a GGUF model has a tokenizer for a prompt's text; give its tokens with --input";
            return Err(model.place().error(cause));
        } else if !sources.files.iter().all(|file| names_a_text_file(file)) {
            return Err(Error::new(
                "give prompts as text or as tokens, and not both",
            ));
        }
        let (mut prompts, mut paths) = (Vec::new(), Vec::new());
        for source in sources.prompts.iter().chain(sources.files) {
            if names_a_text_file(source) || Path::new(source).is_file() {
                prompts.extend(Prompt::read_all(source)?);
                paths.push(source.into());
            } else {
                prompts.push(Prompt::new(source, model.place())?);
            }
        }
        Ok(Self {
            model,
            sources,
            folder: None,
            shared: Vec::new(),
            own: Vec::new(),
            prompts,
            paths,
        })
    }

    /// Prompts can be read only after this.
    pub fn tokenize(&mut self, runner: &mut Runner<'_>) -> Result<()> {
        for prompt in &mut self.prompts {
            let refused = |why| {
                prompt.place.error(format!(
                    "on {}, the prompt {} cannot be read: {why}",
                    runner.name,
                    prompt.name()
                ))
            };
            prompt.tokens = Some(runner.runtime.tokenize(&prompt.text)?.map_err(refused)?);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        (self.own.len() + self.prompts.len()).max(1)
    }

    /// The sample's file, if it is one of a folder's, or its text, if it is one of several prompts.
    pub fn name(&self, sample: usize) -> Option<String> {
        match &self.prompts[..] {
            [] | [_] => Some(self.own.get(sample)?.display().to_string()),
            prompts => Some(prompts[sample].name()),
        }
    }

    pub fn read(&self, sample: usize) -> Result<Inputs> {
        if let Some(tokens) = self
            .prompts
            .get(sample)
            .and_then(|prompt| prompt.tokens.clone())
        {
            return Ok(Inputs::of_tokens(tokens));
        }
        let own = self.own.get(sample).map(PathBuf::as_path);
        Inputs::gather(self.model, self.sources, &self.shared, own)
    }
}

/// The folder's `.npz` files by name, or if it has none, its `.npy` files.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().map_err(io_error(folder))? {
        let entry = entry.map_err(io_error(folder))?;
        // Archives from a Mac have a hidden file beside each real one.
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    let has = |path: &Path, extension: &str| {
        path.extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(extension))
    };
    let extension = ["npz", "npy"]
        .into_iter()
        .find(|extension| files.iter().any(|path| has(path, extension)))
        .ok_or_else(|| {
            Place::file(folder.display()).error("this folder has no samples; each is an .npz file")
        })?;
    files.retain(|path| has(path, extension));
    files.sort();
    Ok(files)
}
