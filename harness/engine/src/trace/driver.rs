//! The calls through which a driver loads and runs whole models. docs/protocol.md describes them.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::kernel::{Kernels, Reply, Request};
use driftcheck::internals::suite::Profile;
use driftcheck_core::answer::Answer;
use driftcheck_core::max_size::RANK;
use driftcheck_core::params::Value;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};

use super::format::Format;
use super::remedies::Options;
use super::runtime::{Named, Ran};
use super::store::{Slot, Store};
use crate::drivers::Session;
use crate::onnx::tensors;

/// Files cross in chunks of this many bytes, so that neither side holds a whole one.
const CHUNK: u64 = 4 << 20;
/// A run describes each output by its type's number, its rank and its shape.
const DESCRIPTION: usize = 2 + RANK;
/// No token's text has more bytes.
const LONGEST_TOKEN: usize = 1024;
/// These share the driver's folder with the model's weights, whose names are the user's.
const SAVED_FILE: &str = "driftcheck.saved";

pub type CallParams = Vec<(&'static str, Value)>;

/// The type in which a value of one of ONNX's types crosses to a driver, if NumPy has that type.
pub fn travels_as(number: i32) -> Option<DType> {
    use DType::{Bf16, F8E4M3Fn, F8E5M2, I4, U4};
    tensors::held_as(number).filter(|dtype| !matches!(dtype, Bf16 | F8E4M3Fn | F8E5M2 | I4 | U4))
}

/// One run of a model that the driver has.
pub struct Run<'a> {
    pub file: &'a str,
    pub way: Way,
    pub inputs: Named,
    /// Further inputs, which the driver reads from our files.
    pub kept: Vec<(String, Slot)>,
    pub outputs: &'a [String],
    /// What else the call says, such as which nodes to run.
    pub params: CallParams,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Optimised,
    AsItIs,
    InF64,
}

pub struct Output {
    /// `None` if the value cannot leave the runtime.
    pub spec: Option<Spec>,
    pub is_boolean: bool,
}

/// What a call gave, or why the runtime refused it.
pub type Answered<T> = std::result::Result<T, String>;

pub struct ModelDriver {
    pub session: Session,
    pub format: Format,
    profile: String,
    /// Those that the profile and the command line give the runtime.
    pub options: Options,
    /// Whether it can open our files, once that has been tried.
    shares_files: Option<bool>,
}

pub fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> Value {
    Value::list(names.into_iter().map(String::as_str))
}

/// Each slot is its path, its offset, its type, and then its lengths.
fn describe<'a>(slots: impl Iterator<Item = &'a Slot>) -> Value {
    let words = |slot: &Slot| {
        let lengths = slot.shape.iter().map(|length| format!(",{length}"));
        format!(
            "{},{},{}{}",
            slot.path(),
            slot.offset,
            slot.dtype,
            String::from_iter(lengths)
        )
    };
    names(&Vec::from_iter(slots.map(words)))
}

/// A tensor's own name need not be a word, so it travels as a parameter.
fn numbered(inputs: Named) -> ((&'static str, Value), Named) {
    let listed = ("inputs", names(inputs.iter().map(|(name, _)| name)));
    let inputs = inputs.into_iter().enumerate();
    let inputs = inputs.map(|(position, (_, tensor))| (format!("in{position}"), tensor));
    (listed, inputs.collect())
}

fn as_tensor(bytes: &[u8]) -> Tensor {
    Tensor::from_bytes(DType::U8, &[bytes.len()], bytes).expect("the length is its own")
}

impl ModelDriver {
    pub fn new(
        format: Format,
        profile: &Profile,
        further: &Options,
        session: Session,
    ) -> Result<Self> {
        if !session.offers().has(format.kernel(), "model.run") {
            return Err(Error::new(format!(
                "no driver of the profile {} runs {} models; `driftcheck init --lang {}` starts a suite whose profiles do",
                profile.name,
                format.name(),
                format.language()
            )));
        }
        let mut options = profile.runtime_options().unwrap_or_default();
        options.extend(further.clone());
        Ok(Self {
            session,
            format,
            profile: profile.name.clone(),
            shares_files: None,
            options,
        })
    }

    pub fn version(&self) -> String {
        let (mut drivers, runtime) = (self.session.drivers.iter(), self.format.runtime());
        match drivers.find_map(|driver| driver.greeting.facts.get(self.format.kernel())) {
            Some(version) => format!("{runtime} {version}"),
            None => runtime.to_string(),
        }
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("on {}, {cause}", self.profile))
    }

    /// A driver that fails has lost its files, so only a refusal leaves it of any use.
    fn call(
        &mut self,
        op: &str,
        params: Vec<(&str, Value)>,
        inputs: Named,
        outputs: Vec<Spec>,
    ) -> Result<Answered<Vec<Tensor>>> {
        let in_words = |(key, value): (&str, Value)| (key.to_string(), value.words());
        let spec =
            |(name, tensor): &(String, Tensor)| Spec::new(name, tensor.dtype(), tensor.shape());
        let request = Request {
            kernel: self.format.kernel().to_string(),
            op: op.to_string(),
            params: params.into_iter().map(in_words).collect(),
            inputs: inputs.iter().map(spec).collect(),
            outputs,
            ..Request::default()
        };
        let tensors: Vec<Tensor> = inputs.into_iter().map(|(_, tensor)| tensor).collect();
        let reply = self.session.call(&request, &tensors);
        self.session.check_so_far()?;
        match reply {
            Reply::Answer(Answer::Outputs(outputs)) => Ok(Ok(outputs)),
            Reply::Unsupported(why) => Ok(Err(why)),
            Reply::Answer(_) => Err(self.error(format!("the driver refused {op}"))),
            Reply::Error(why) | Reply::Crashed(why) | Reply::TimedOut(why) => {
                Err(self.error(format!("the driver failed in {op}: {why}")))
            }
        }
    }

    /// Like `call`, for an op that has no good reason to be refused.
    fn demand(
        &mut self,
        op: &str,
        params: Vec<(&str, Value)>,
        inputs: Named,
        outputs: Vec<Spec>,
    ) -> Result<Vec<Tensor>> {
        let answered = self.call(op, params, inputs, outputs)?;
        answered.map_err(|why| self.error(format!("the driver refused {op}: {why}")))
    }

    /// Why the driver cannot be asked for `op`, if it cannot.
    fn lack_of(&self, op: &str) -> Option<String> {
        (!self.session.offers().has(self.format.kernel(), op)).then(|| {
            let language = self.format.language();
            format!("the driver lacks {op}; take the suite's driver from a new `driftcheck init --lang {language}`")
        })
    }

    /// The runtime gets its usual options, and these on top.
    pub fn configure(&mut self, further: &Options) -> Result<()> {
        if let Some(lack) = self.lack_of("model.configure") {
            return Err(self.error(format!("no option can be set, as {lack}")));
        }
        let options: BTreeMap<_, _> = self.options.iter().chain(further).collect();
        let params = vec![
            ("keys", names(options.keys().copied())),
            ("values", names(options.values().copied())),
        ];
        let answered = self.call("model.configure", params, Vec::new(), Vec::new())?;
        answered.map(drop).map_err(|why| self.error(why))
    }

    pub fn time_again(&mut self) -> Result<f64> {
        let seconds = Spec::new("seconds", DType::F64, &[]);
        Ok(self.demand("model.time", Vec::new(), Vec::new(), vec![seconds])?[0].value(0))
    }

    pub fn write(&mut self, file: &str, mut content: impl Read) -> Result<()> {
        let mut append = false;
        loop {
            let mut chunk = Vec::new();
            let read = content.by_ref().take(CHUNK).read_to_end(&mut chunk);
            read.map_err(|error| Error::new(format!("cannot read {file}: {error}")))?;
            let inputs = vec![("data".to_string(), as_tensor(&chunk))];
            let params = vec![("file", file.into()), ("append", append.into())];
            self.demand("model.write", params, inputs, Vec::new())?;
            if (chunk.len() as u64) < CHUNK {
                return Ok(());
            }
            append = true;
        }
    }

    /// Gives the driver the file at `path`. One on this machine opens it there, so that nothing is copied.
    pub fn provide(&mut self, file: &str, path: &Path) -> Result<()> {
        let opened = File::open(path).map_err(io_error(path))?;
        let facts = opened.metadata().map_err(io_error(path))?;
        // On another machine, the same path may be another file.
        let identity = format!("{},{},{}", facts.ino(), facts.len(), facts.mtime());
        let absolute = std::path::absolute(path).map_err(io_error(path))?;
        let params = vec![
            ("file", file.into()),
            ("path", absolute.to_string_lossy().as_ref().into()),
            ("identity", identity.as_str().into()),
        ];
        match self.call("model.link", params, Vec::new(), Vec::new())? {
            Ok(_) => Ok(()),
            Err(_) => self.write(file, opened),
        }
    }

    pub fn read(&mut self, file: &str, offset: u64, length: u64) -> Result<Vec<u8>> {
        let (mut bytes, end) = (Vec::new(), offset + length);
        for start in (offset..end).step_by(CHUNK as usize) {
            let data = Spec::new("data", DType::U8, &[CHUNK.min(end - start) as usize]);
            let params = vec![("file", file.into()), ("offset", (start as i64).into())];
            let chunk = self.demand("model.read", params, Vec::new(), vec![data])?;
            bytes.extend(chunk[0].bytes());
        }
        Ok(bytes)
    }

    /// Has the driver save what `op` makes of the model in `file`, and reads that.
    pub fn saved(
        &mut self,
        op: &str,
        file: &str,
        mut params: CallParams,
        inputs: Named,
    ) -> Result<Vec<u8>> {
        params.extend([("file", file.into()), ("to", SAVED_FILE.into())]);
        let (listed, inputs) = numbered(inputs);
        params.extend((!inputs.is_empty()).then_some(listed));
        let size = self.demand(op, params, inputs, vec![Spec::new("size", DType::U64, &[])])?;
        self.read(SAVED_FILE, 0, size[0].bits(0))
    }

    /// The tokens of a prompt, by the model's own tokenizer.
    pub fn tokenize(&mut self, file: &str, text: &str) -> Result<Ran> {
        let inputs = vec![("text".to_string(), as_tensor(text.as_bytes()))];
        let ran = self.described("model.tokenize", vec![("file", file.into())], inputs, 1)?;
        self.fetch(ran)
    }

    /// A token's bytes, and whether it ends a text. `None` if the model has no tokenizer.
    pub fn spell(&mut self, file: &str, token: i64) -> Result<Option<(Vec<u8>, bool)>> {
        if self.lack_of("model.spell").is_some() {
            return Ok(None);
        }
        let outputs = vec![
            Spec::new("text", DType::U8, &[LONGEST_TOKEN]),
            Spec::new("length", DType::U64, &[]),
            Spec::new("ends", DType::U8, &[]),
        ];
        let params = vec![("file", file.into()), ("token", token.into())];
        let answered = self.call("model.spell", params, Vec::new(), outputs)?;
        Ok(answered.ok().map(|outputs| {
            let text = outputs[0].bytes().iter().take(outputs[1].bits(0) as usize);
            (text.copied().collect(), outputs[2].bits(0) != 0)
        }))
    }

    /// Whether the driver can open the files of stores. One on another machine cannot, and there the
    /// same path may be another file, so it has to find a number that was put there for it.
    pub fn shares_files(&mut self, folder: &Path) -> Result<bool> {
        if self.shares_files.is_none() && self.lack_of("model.share").is_none() {
            let token = RandomState::new().hash_one(());
            let mut store = Store::new(folder)?;
            store.put("token", &Tensor::from_bits(DType::U64, &[], |_| token))?;
            let params = vec![("file", store.slot("token").path().as_str().into())];
            let found = self.call(
                "model.share",
                params,
                Vec::new(),
                vec![Spec::new("token", DType::U64, &[])],
            )?;
            self.shares_files = Some(found.is_ok_and(|found| found[0].bits(0) == token));
        }
        Ok(self.shares_files == Some(true))
    }

    /// The values stay in the driver, for `fetch` or `keep`.
    pub fn run(&mut self, run: Run<'_>) -> Result<Answered<Vec<Output>>> {
        let op = if run.way == Way::InF64 {
            "model.evaluate"
        } else {
            "model.run"
        };
        if let Some(lack) = self.lack_of(op) {
            return Ok(Err(lack));
        }
        let (listed, inputs) = numbered(run.inputs);
        let params = vec![
            ("file", run.file.into()),
            ("optimise", (run.way == Way::Optimised).into()),
            listed,
            ("outputs", names(run.outputs)),
            ("kept", names(run.kept.iter().map(|(name, _)| name))),
            ("slots", describe(run.kept.iter().map(|(_, slot)| slot))),
        ];
        self.described(op, [params, run.params].concat(), inputs, run.outputs.len())
    }

    /// A call that leaves `count` outputs in the driver.
    fn described(
        &mut self,
        op: &str,
        params: CallParams,
        inputs: Named,
        count: usize,
    ) -> Result<Answered<Vec<Output>>> {
        let shapes = Spec::new("shapes", DType::U64, &[count, DESCRIPTION]);
        let answered = self.call(op, params, inputs, vec![shapes])?;
        let output = |(position, description): (usize, &[u64])| Output {
            spec: output_spec(position, description),
            is_boolean: description[0] == tensors::BOOL as u64,
        };
        Ok(answered.map(|shapes| {
            shapes[0]
                .elements()
                .chunks(DESCRIPTION)
                .enumerate()
                .map(output)
                .collect()
        }))
    }

    pub fn fetch(&mut self, ran: Answered<Vec<Output>>) -> Result<Ran> {
        let outputs = match ran {
            Ok(outputs) => outputs,
            Err(why) => return Ok(Err(why)),
        };
        let wanted = Vec::from_iter(outputs.iter().filter_map(|output| output.spec.clone()));
        let params = vec![("outputs", names(wanted.iter().map(|spec| &spec.name)))];
        let mut fetched = self
            .demand("model.outputs", params, Vec::new(), wanted)?
            .into_iter();
        let value = |output: Output| output.spec.and_then(|_| fetched.next());
        Ok(Ok(outputs.into_iter().map(value).collect()))
    }

    /// Has the driver write the outputs `into` a store, under the names in `called`.
    pub fn keep(&mut self, outputs: &[Output], called: &[String], into: &mut Store) -> Result<()> {
        let specs = outputs
            .iter()
            .zip(called)
            .filter_map(|(output, name)| Some((output.spec.as_ref()?, name)));
        let (wanted, slots): (Vec<_>, Vec<_>) = specs
            .map(|(spec, name)| (&spec.name, into.reserve(name, spec.dtype, &spec.shape)))
            .unzip();
        let params = vec![
            ("outputs", names(wanted)),
            ("slots", describe(slots.iter())),
        ];
        self.demand("model.keep", params, Vec::new(), Vec::new())
            .map(drop)
    }
}

/// `None` if the output cannot leave the runtime.
fn output_spec(position: usize, description: &[u64]) -> Option<Spec> {
    let dtype = travels_as(description[0].try_into().ok()?)?;
    let lengths = description[2..].get(..description[1] as usize)?;
    let shape: Vec<usize> = lengths.iter().map(|&length| length as usize).collect();
    element_count(&shape).ok()?;
    Some(Spec::new(&format!("out{position}"), dtype, &shape))
}
