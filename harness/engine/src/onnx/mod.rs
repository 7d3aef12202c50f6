//! ONNX node tests: folders with a `model.onnx` of one node, and its inputs and outputs in `test_data_set_N/`.

mod example;
pub(crate) mod operations;
pub mod proto;
pub mod tensors;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{NewCase, Pins};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::max_size::TOML_BYTES;
use driftcheck_core::steps::codes::WRAP;

use self::example::Example;
use crate::import::{Import, plain};
use crate::no_case::NoCase;

const MODEL: &str = "model.onnx";

struct NodeTest {
    name: String,
    folder: PathBuf,
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = folder.read_dir().map_err(io_error(folder))?;
    let mut paths =
        all(listed.map(|entry| entry.map(|entry| entry.path()).map_err(io_error(folder))))?;
    paths.sort();
    Ok(paths)
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The tests in `folder`, or the one that it is.
fn find(folder: &Path) -> Result<Vec<NodeTest>> {
    if folder.join(MODEL).exists() {
        let name = name_of(&folder.canonicalize().map_err(io_error(folder))?);
        return Ok(vec![NodeTest {
            name,
            folder: folder.to_owned(),
        }]);
    }
    let is_test =
        |folder: &PathBuf| folder.join(MODEL).exists() || folder.join("test_data_set_0").exists();
    let tests = entries(folder)?
        .into_iter()
        .filter(is_test)
        .map(|folder| NodeTest {
            name: name_of(&folder),
            folder,
        });
    Some(tests.collect::<Vec<_>>())
        .filter(|tests| !tests.is_empty())
        .ok_or_else(|| {
            Place::file(folder.display()).error(format!(
                "there is no {MODEL} here, or in any folder directly inside"
            ))
        })
}

fn too_large() -> NoCase {
    NoCase::Unsupported(format!(
        "it is over the limit of {} MiB for a case file",
        TOML_BYTES >> 20
    ))
}

/// A case file for each test in `folder`, or for the one that it is.
pub fn import(folder: &Path) -> Result<Import> {
    let mut import = Import::default();
    let add = |test: &NodeTest| {
        let file = format!("cases/onnx/{}.toml", plain(&test.name));
        match test.to_toml() {
            Ok(text) => {
                import.add_case(&test.name, &file);
                import.add_file(&test.name, file, text.into_bytes())
            }
            Err(obstacle) => import.leave_out(&test.name, obstacle),
        }
    };
    all(find(folder)?.iter().map(add))?;
    Ok(import)
}

impl NodeTest {
    /// A case file, with a case for each data set.
    fn to_toml(&self) -> Result<String, NoCase> {
        let model = self.folder.join(MODEL);
        let proto::Model { graph, opsets, .. } = proto::read(&model)?.ok_or_else(too_large)?;
        let standard = opsets.iter().find(|opset| opset.domain.is_empty());
        let graph =
            graph.ok_or_else(|| Place::file(model.display()).error("this model has no graph"))?;
        let [node] = &graph.nodes[..] else {
            return Err(NoCase::Unsupported(format!(
                "its graph has {} nodes, not one",
                graph.nodes.len()
            )));
        };
        let operation =
            example::operation_of(node, standard.map_or(i64::MAX, |opset| opset.version))?;

        let mut cases = Vec::new();
        for folder in entries(&self.folder)? {
            let Some(name) = name_of(&folder).strip_prefix("test_data_").map(plain) else {
                continue;
            };
            let example = self.example(&graph, node, &folder)?;
            let case = NewCase {
                name,
                source: Some(format!("ONNX node test {} ({})", self.name, node.op_type)),
                ..example.to_case(&operation)?
            };
            check(&case, example.is_narrow())?;
            cases.push(case.to_toml());
        }
        match cases.join("\n") {
            text if text.is_empty() => Err(Place::file(self.folder.display())
                .error("there is no test_data_set_0")
                .into()),
            text if text.len() as u64 > TOML_BYTES => Err(too_large()),
            text => Ok(text),
        }
    }

    fn example<'a>(
        &'a self,
        graph: &proto::Graph,
        node: &'a proto::Node,
        data: &Path,
    ) -> Result<Example<'a>, NoCase> {
        let mut values = HashMap::new();
        for stored in &graph.initializers {
            values.insert(
                stored.name.clone(),
                tensors::convert(stored, &self.folder.join(MODEL))?,
            );
        }
        // Files are numbered by the graph's order, and an input that has an initializer has none.
        let fed = graph
            .inputs
            .iter()
            .filter(|input| !values.contains_key(&input.name))
            .collect();
        for (kind, listed) in [("input", fed), ("output", Vec::from_iter(&graph.outputs))] {
            for (number, value) in listed.into_iter().enumerate() {
                let file = data.join(format!("{kind}_{number}.pb"));
                values.insert(
                    value.name.clone(),
                    tensors::convert(&proto::read(&file)?.ok_or_else(too_large)?, &file)?,
                );
            }
        }
        Ok(Example {
            model: Place::file(self.folder.join(MODEL).display()),
            node,
            values,
        })
    }
}

/// Checks that the op takes the case, and that the reference gives its pinned outputs.
fn check(case: &NewCase, is_narrow: bool) -> Result<(), NoCase> {
    let computation = case
        .draft
        .build()
        .map_err(|invalid| NoCase::Unsupported(invalid.cause))?;
    for (spec, (_, pinned)) in computation.outputs.iter().zip(&case.pinned) {
        if spec.dtype != pinned.dtype() || spec.shape != pinned.shape() {
            return Err(NoCase::Disagrees(format!(
                "`{}` is {} with shape {:?}, but the op gives {} with shape {:?}",
                spec.name,
                pinned.dtype(),
                pinned.shape(),
                spec.dtype,
                spec.shape
            )));
        }
    }
    let pins = Pins {
        outputs: case
            .pinned
            .iter()
            .map(|(_, tensor)| Some(tensor.clone()))
            .collect(),
        within: case.pinned_within,
        refusal: None,
    };
    let disagreement = |with: Behaviours| {
        pins.check(&computation, &computation.compute(&with)?, "the reference")
            .err()
    };
    match disagreement(Behaviours::NONE) {
        None => Ok(()),
        // ONNX 1.19's int8 QLinearMatMul tests do, against the operator's own definition.
        Some(cause) if disagreement(Behaviours::of([&WRAP])).is_none() => Err(NoCase::Unsupported(
            format!("{cause}; the test's outputs wrap around where they must saturate"),
        )),
        // Such a test computes in its own type, so it may rightly round in another way.
        Some(cause) if is_narrow => Err(NoCase::Unsupported(format!(
            "it computes in 16-bit floats, and {cause}"
        ))),
        Some(cause) => Err(NoCase::Disagrees(cause)),
    }
}
