//! The inputs that a model is traced on: read from NumPy's files, or generated from a seed.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Place, Result, all};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::Array;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::decoder::{Decoder, TOKENS};
use super::findings::TracedInput;
use super::model::{ElementType, Model, ModelInput};
use super::runtime::Named;
use super::seeded::Seeded;

/// What the command line says of the inputs.
pub struct Sources<'a> {
    /// Each is `NAME=FILE`, just a file, or a folder of samples.
    pub files: &'a [String],
    /// Each is a text, or a file that has one on each line.
    pub prompts: &'a [String],
    pub seed: Option<u64>,
    /// For generated inputs.
    pub shapes: &'a [(String, Vec<usize>)],
}

pub struct Inputs {
    /// In the model's order.
    pub tensors: Named,
    pub described: Vec<TracedInput>,
    /// The files that were read.
    pub paths: Vec<PathBuf>,
}

/// The inputs that have been read so far.
struct Given<'a> {
    model: &'a dyn Model,
    tensors: HashMap<String, Tensor>,
}

/// The end of a message about the wrong inputs.
fn expectations(model: &dyn Model) -> String {
    let required = model.inputs().iter().filter(|input| !input.is_optional);
    let listed = required.map(|input| format!("`{}` as {}", input.name, input.expectation()));
    match listed.collect_vec().join(", ") {
        none if none.is_empty() => "the model expects no input".to_string(),
        listed => format!("the model expects {listed}"),
    }
}

fn find<'a>(model: &'a dyn Model, name: &str) -> Result<&'a ModelInput, String> {
    let found = model.inputs().iter().find(|input| input.name == name);
    found.ok_or_else(|| format!("there is no input `{name}`; {}", expectations(model)))
}

impl Inputs {
    pub(crate) fn of_tokens(tokens: Tensor) -> Self {
        let described = TracedInput {
            name: TOKENS.to_string(),
            shape: tokens.shape().to_vec(),
            is_generated: false,
        };
        Self {
            tensors: vec![(TOKENS.to_string(), tokens)],
            described: vec![described],
            paths: Vec::new(),
        }
    }

    pub(crate) fn check_files(model: &dyn Model, shared: &[&String]) -> Result<()> {
        Given::of(model, shared).map(drop)
    }

    /// `shared` are the sources that every sample has, and `own` is this one's file.
    pub fn gather(
        model: &dyn Model,
        sources: &Sources<'_>,
        shared: &[&String],
        own: Option<&Path>,
    ) -> Result<Self> {
        let (mut given, mut paths) = Given::of(model, shared)?;
        paths.extend(own.map(|path| given.read_file(None, path)).transpose()?);
        all(sources.shapes.iter().map(|shape| given.check_shape(shape)))?;
        if let Some(decoder) = Decoder::of(model) {
            given.start_text(&decoder, sources)?;
        }
        let is_missing =
            |input: &&ModelInput| !input.is_optional && !given.tensors.contains_key(&input.name);
        let missing = model.inputs().iter().filter(is_missing).collect_vec();

        let mut generated = match sources.seed {
            Some(seed) => {
                let seeded = Seeded::new(seed, model.inputs(), &given.tensors, sources.shapes);
                let generate = |input: &&ModelInput| {
                    let tensor = seeded.generate(input).map_err(Error::new)?;
                    Ok((input.name.clone(), tensor))
                };
                HashMap::from_iter(all(missing.iter().map(generate))?)
            }
            None if missing.is_empty() => HashMap::new(),
            None => return Err(lack_of(&missing, model, own)),
        };
        let (mut tensors, mut described) = (Vec::new(), Vec::new());
        for ModelInput { name, .. } in model.inputs() {
            let is_generated = generated.contains_key(name);
            if let Some(tensor) = given.tensors.remove(name).or(generated.remove(name)) {
                described.push(TracedInput {
                    name: name.clone(),
                    shape: tensor.shape().to_vec(),
                    is_generated,
                });
                tensors.push((name.clone(), tensor));
            }
        }
        Ok(Self {
            tensors,
            described,
            paths,
        })
    }
}

fn lack_of(missing: &[&ModelInput], model: &dyn Model, sample: Option<&Path>) -> Error {
    let names = missing
        .iter()
        .map(|input| format!("`{}`", input.name))
        .join(", ");
    let place = sample.map_or(model.place(), |path| Place::file(path.display()));
    place.error(format!(
        "no value is given for {names}; {}. Give each with --input NAME=FILE.npy, or generate them with --seed 0",
        expectations(model)
    ))
}

impl<'a> Given<'a> {
    /// Also returns the paths of the files.
    fn of(model: &'a dyn Model, sources: &[&String]) -> Result<(Self, Vec<PathBuf>)> {
        let mut given = Self {
            model,
            tensors: HashMap::new(),
        };
        let paths = all(sources.iter().map(|source| {
            let (name, path) = given.split(source);
            given.read_file(name, path)
        }))?;
        Ok((given, paths))
    }

    /// Adds what a prompt implies, such as the empty cache. An input with a `--shape` is left to be
    /// generated.
    fn start_text(&mut self, decoder: &Decoder, sources: &Sources<'_>) -> Result<()> {
        let inputs = self.model.inputs();
        let mut known = self.tensors.clone();
        if let Some(seed) = sources.seed {
            let seeded = Seeded::new(seed, inputs, &self.tensors, sources.shapes);
            let has_shape = |name: &String| sources.shapes.iter().any(|(own, _)| own == name);
            for input in inputs
                .iter()
                .filter(|input| !self.tensors.contains_key(&input.name))
            {
                if decoder.is_prompt(&input.name) || has_shape(&input.name) {
                    known.insert(
                        input.name.clone(),
                        seeded.generate(input).map_err(Error::new)?,
                    );
                }
            }
        }
        for input in inputs
            .iter()
            .filter(|input| !input.is_optional && !known.contains_key(&input.name))
        {
            let value = decoder.starting_value(input, &known);
            let value = value.filter(|value| input.takes_shape(value.shape()));
            self.tensors
                .extend(value.map(|value| (input.name.clone(), value)));
        }
        Ok(())
    }

    /// Returns the file's path.
    fn read_file(&mut self, name: Option<&str>, path: &Path) -> Result<PathBuf> {
        let place = Place::file(path.display());
        if let Some(name) = name {
            find(self.model, name).map_err(|cause| self.model.place().error(cause))?;
        }
        let mut file = File::open(path).map_err(io_error(path))?;
        let outcome = if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("npz"))
        {
            self.read_archive(file, name)
        } else {
            let length = file.metadata().map_err(io_error(path))?.len();
            let array = Array::read(&mut file, length).map_err(|error| error.to_string());
            array.and_then(|array| self.add(name, array))
        };
        outcome.map_err(|cause| place.error(cause))?;
        Ok(path.to_owned())
    }

    /// Both a name and a path may have `=` in them.
    fn split<'s>(&self, source: &'s str) -> (Option<&'s str>, &'s Path) {
        let signs = source.match_indices('=');
        let mut splits = signs.map(|(at, _)| (&source[..at], &source[at + 1..]));
        let known = splits.find(|(name, _)| find(self.model, name).is_ok());
        let unknown = source
            .split_once('=')
            .filter(|_| !Path::new(source).exists());
        match known.or(unknown) {
            Some((name, path)) => (Some(name), Path::new(path)),
            None => (None, Path::new(source)),
        }
    }

    /// Reads every array, or with a `name`, the one of that name or the only one.
    fn read_archive(&mut self, file: File, name: Option<&str>) -> Result<(), String> {
        let damaged = |error| format!("this is truncated or not an .npz file: {error}");
        let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
        let arrays = archive.len();
        for position in 0..arrays {
            let mut entry = archive.by_index(position).map_err(damaged)?;
            let own_name = entry.name().map_err(damaged)?;
            let own_name = own_name.trim_end_matches(".npy").to_string();
            if arrays > 1 && name.is_some_and(|name| name != own_name) {
                continue;
            }
            let in_array = |cause: String| format!("in the array `{own_name}`, {cause}");
            let length = entry.size();
            let array =
                Array::read(&mut entry, length).map_err(|error| in_array(error.to_string()))?;
            // An entry's checksum is verified once it has been read to its end.
            let rest = std::io::copy(&mut entry, &mut std::io::sink());
            rest.map_err(|error| in_array(error.to_string()))?;
            self.add(name.or(Some(&own_name)), array)?;
        }
        match name.filter(|name| !self.tensors.contains_key(*name)) {
            Some(name) => Err(format!("there is no array `{name}` in it")),
            None => Ok(()),
        }
    }

    /// Without a `name`, the array is for the model's only input.
    fn add(&mut self, name: Option<&str>, array: Array) -> Result<(), String> {
        let required = self
            .model
            .inputs()
            .iter()
            .filter(|input| !input.is_optional);
        let input = match name {
            Some(name) => find(self.model, name)?,
            None => required.exactly_one().map_err(|_| {
                let expected = expectations(self.model);
                format!("say which input this is, as --input NAME=FILE; {expected}")
            })?,
        };
        let element = if array.is_boolean {
            ElementType::Boolean
        } else {
            ElementType::Number(array.tensor.dtype())
        };
        let (name, shape) = (&input.name, array.tensor.shape());
        if element != input.element || !input.takes_shape(shape) {
            let expected = input.expectation();
            return Err(format!(
                "this is {element} {shape:?}, but the model expects `{name}` as {expected}"
            ));
        }
        match self.tensors.insert(name.clone(), array.tensor) {
            Some(_) => Err(format!("the input `{name}` is given twice")),
            None => Ok(()),
        }
    }

    fn check_shape(&self, (name, shape): &(String, Vec<usize>)) -> Result<()> {
        let error = |cause| self.model.place().error(format!("--shape: {cause}"));
        let input = find(self.model, name).map_err(error)?;
        if input.is_optional || self.tensors.contains_key(name) {
            return Err(error(format!(
                "`{name}` has a value, so it is not generated"
            )));
        }
        if !input.takes_shape(shape) {
            let expected = input.expectation();
            return Err(error(format!(
                "the model expects `{name}` as {expected}, not {shape:?}"
            )));
        }
        Ok(())
    }
}
