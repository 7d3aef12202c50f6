//! The calls through which a driver loads and runs whole models. docs/tracing.md describes them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::Path;

use driftcheck::DType;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::{Kernels, Reply, Request};
use driftcheck::internals::suite::Profile;
use driftcheck_core::answer::Answer;
use driftcheck_core::max_size::RANK;
use driftcheck_core::params::Value;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, element_count};

use crate::drivers::Session;
use crate::onnx::tensors;
use crate::trace::runtime::Named;
use crate::trace::store::{Slot, Store};

pub const KERNEL: &str = "onnxruntime";
/// Files cross in chunks of this many bytes, so that neither side holds a whole one.
const CHUNK: u64 = 4 << 20;
/// A run describes each output by its type's number, its rank and its shape.
const DESCRIPTION: usize = 2 + RANK;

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
    pub memory_limit: Option<u64>,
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
    profile: String,
    /// Those that the profile gives the runtime.
    options: BTreeMap<String, String>,
    /// Whether it can open our files, once that has been tried.
    shares_files: Option<bool>,
}

fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> Value {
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

impl ModelDriver {
    pub fn new(profile: &Profile, session: Session) -> Result<Self> {
        if !session.offers().has(KERNEL, "model.run") {
            return Err(Error::new(format!(
                "no driver of the profile {} runs ONNX models; `driftcheck init --lang onnx` starts a suite whose profiles do",
                profile.name
            )));
        }
        Ok(Self {
            session,
            profile: profile.name.clone(),
            shares_files: None,
            options: profile.runtime_options().unwrap_or_default(),
        })
    }

    pub fn version(&self) -> String {
        let mut drivers = self.session.drivers.iter();
        match drivers.find_map(|driver| driver.greeting.facts.get(KERNEL)) {
            Some(version) => format!("{KERNEL} {version}"),
            None => KERNEL.to_string(),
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
            kernel: KERNEL.to_string(),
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
        (!self.session.offers().has(KERNEL, op)).then(|| {
            format!("the driver lacks {op}; take the suite's Python files from a new `driftcheck init --lang onnx`")
        })
    }

    /// The runtime gets the profile's options, and this one on top.
    pub fn configure(&mut self, further: Option<(&String, &String)>) -> Result<()> {
        if let Some(lack) = self.lack_of("model.configure") {
            return Err(self.error(format!("no option can be set, as {lack}")));
        }
        let options: BTreeMap<_, _> = self.options.iter().chain(further).collect();
        let params = vec![
            ("keys", names(options.keys().copied())),
            ("values", names(options.values().copied())),
        ];
        self.demand("model.configure", params, Vec::new(), Vec::new())
            .map(drop)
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
            let data = Tensor::from_bytes(DType::U8, &[chunk.len()], &chunk);
            let inputs = vec![("data".to_string(), data.expect("the length is its own"))];
            let params = vec![("file", file.into()), ("append", append.into())];
            self.demand("model.write", params, inputs, Vec::new())?;
            if (chunk.len() as u64) < CHUNK {
                return Ok(());
            }
            append = true;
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

    /// Has the driver save the optimised graph of `file` as `to`, and returns it without its larger
    /// weights.
    pub fn optimise(&mut self, file: &str, to: &str) -> Result<Vec<u8>> {
        let params = vec![("file", file.into()), ("to", to.into())];
        let size = Spec::new("size", DType::U64, &[]);
        let size = self.demand("model.optimise", params, Vec::new(), vec![size])?;
        self.read(to, 0, size[0].bits(0))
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
        let mut params = vec![
            ("file", run.file.into()),
            ("optimise", (run.way == Way::Optimised).into()),
            ("inputs", names(run.inputs.iter().map(|(name, _)| name))),
            ("outputs", names(run.outputs)),
        ];
        params.extend(
            run.memory_limit
                .map(|limit| ("memory_limit", (limit as i64).into())),
        );
        params.push(("kept", names(run.kept.iter().map(|(name, _)| name))));
        params.push(("slots", describe(run.kept.iter().map(|(_, slot)| slot))));
        // A tensor's own name need not be a word, so it travels as a parameter.
        let inputs = run.inputs.into_iter().enumerate();
        let inputs = inputs.map(|(position, (_, tensor))| (format!("in{position}"), tensor));
        let shapes = Spec::new("shapes", DType::U64, &[run.outputs.len(), DESCRIPTION]);
        let answered = self.call(op, params, inputs.collect(), vec![shapes])?;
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

    pub fn fetch(&mut self, outputs: Vec<Output>) -> Result<Vec<Option<Tensor>>> {
        let wanted = outputs
            .iter()
            .filter_map(|output| output.spec.clone())
            .collect();
        let fetched = self.demand("model.outputs", Vec::new(), Vec::new(), wanted)?;
        let mut fetched = fetched.into_iter();
        Ok(outputs
            .into_iter()
            .map(|output| output.spec.and_then(|_| fetched.next()))
            .collect())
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
