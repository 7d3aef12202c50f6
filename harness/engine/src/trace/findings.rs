//! What a trace found. This is what `--json` prints, and what is kept for the HTML report.

use serde::{Deserialize, Serialize};

use super::distance::Distance;
use super::gate::Limits;
use super::remedies::{Options, Remedy};
use super::survey::Survey;
use crate::json_values::any_float;
use crate::operation::RowOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Given identical inputs, the profiles give different outputs.
    Origin,
    /// Its outputs differ in the real run, but only because its inputs do.
    Carrier,
    /// Its inputs differ, and that alone moves its outputs at least ten times as much.
    Amplifier,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Findings {
    pub model: String,
    /// Another form of the model, which the second side ran.
    pub against: Option<String>,
    /// The second side ran each sample as the first of this many.
    pub batch: Option<usize>,
    /// What the command line gave each side's runtime.
    #[serde(default)]
    pub options: [Options; 2],
    pub profiles: [TracedProfile; 2],
    /// How many samples were run. All are compared untraced, and the worst one is traced.
    #[serde(default = "one")]
    pub samples: usize,
    /// `None` in a trace that was stored before there were samples.
    pub survey: Option<Survey>,
    /// This, and all that follows, is of the traced sample.
    pub inputs: Vec<TracedInput>,
    pub outputs: Vec<TracedOutput>,
    /// The profiles on which the traced run's outputs are not those of an untraced run.
    pub unfaithful: Vec<Unfaithful>,
    /// How many nodes draw random numbers, and were given a seed.
    pub seeded_nodes: usize,
    pub graph_differences: Vec<GraphDifference>,
    /// The origins with the most influence come first, and the amplifiers with the largest gain.
    pub origins: Vec<Kind>,
    pub amplifiers: Vec<Kind>,
    /// The first profile's graph, in its order.
    pub nodes: Vec<TracedNode>,
    #[serde(flatten)]
    pub limits: Limits,
    /// `None` unless they were asked for. The model as it is comes first, and then the best.
    pub remedies: Option<Vec<Remedy>>,
}

fn one() -> usize {
    1
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracedProfile {
    pub name: String,
    /// What this side is called, if both have one profile.
    pub side: Option<String>,
    /// The name, with the CPU that is emulated.
    pub label: String,
    pub runtime: String,
    pub kernel: String,
    /// How many nodes its optimised graph has.
    pub nodes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracedInput {
    pub name: String,
    pub shape: Vec<usize>,
    pub is_generated: bool,
}

/// An output of the model, in the untraced runs.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracedOutput {
    pub name: String,
    /// `None` if it cannot leave the runtime, and so was not compared.
    pub difference: Option<Distance>,
    /// On each profile.
    pub shapes: [Vec<usize>; 2],
    pub root_mean_square: f64,
    #[serde(default)]
    pub is_integer: bool,
    /// The elements that are a NaN or an infinity on both profiles.
    #[serde(default)]
    pub not_finite: u64,
    /// The elements that are NaN on both, with another sign or payload. They are no `difference`.
    #[serde(default)]
    pub other_nans: u64,
    /// The differing elements that are indices or labels.
    #[serde(default)]
    pub changed_labels: u64,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unfaithful {
    pub profile: String,
    /// The output that changed most.
    pub output: String,
    pub distance: Distance,
    /// Whether a second untraced run gave the outputs of the first.
    pub model_repeats_itself: bool,
}

/// The places at which the two graphs have the same pair of different ops.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GraphDifference {
    /// On each profile. One list is empty if the other profile's nodes have no counterpart.
    pub ops: [Vec<String>; 2],
    /// A node's name for each place.
    pub at: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracedNode {
    pub name: String,
    pub op: String,
    pub roles: Vec<Role>,
    pub runtime_name: String,
    /// The user's nodes whose work it does.
    pub covers: Vec<String>,
    /// The nodes that are judged as one with it, because no tensor between them can be compared.
    /// Just one of them has the roles and the differences.
    pub judged_with: Vec<String>,
    /// How far its outputs differ in the real runs. `None` if the other profile has none of them.
    pub difference: Option<Distance>,
    /// How far they differ on identical inputs. `None` if that is not known.
    pub own_difference: Option<Distance>,
    /// Why the second profile could not run it on the first's inputs.
    pub replay_failure: Option<String>,
    /// For an origin: how far the outputs move when only this node differs, over how far they
    /// really differ. `None` where that was not measured.
    pub influence: Option<f64>,
}

/// The origins, or the amplifiers, that are the same op and were each seen to behave alike.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Kind {
    /// On each profile.
    pub ops: [Vec<String>; 2],
    /// The largest comes first. The figures below are about that one.
    pub nodes: Vec<String>,
    pub input_difference: Distance,
    /// For an amplifier, this leaves out its own difference.
    pub difference: Distance,
    pub own_difference: Distance,
    /// The constants that are not the same on both profiles, since each computed them as it
    /// optimised.
    pub differing_constants: Vec<String>,
    /// Whether the outputs agreed once the second profile was given the first's constants.
    #[serde(default)]
    pub agrees_on_same_constants: bool,
    pub is_made_of_our_ops: bool,
    /// False if no cause was looked for, because larger kinds had used up the searches.
    pub is_examined: bool,
    /// For an origin, the parts of its work in which the profiles differ.
    pub parts: Vec<Part>,
    pub crossings: Option<Crossings>,
    /// As a node's, when all of the kind's nodes differ.
    pub influence: Option<f64>,
    /// The float type that each side computes it in, if they are not the same.
    pub types: Option<[String; 2]>,
    /// Whether the sides run other ops for it, beyond moving and converting values.
    #[serde(default)]
    pub runs_other_ops: bool,
    /// Whether the batch gave what the sample alone did, once the rest of the batch was zeros.
    #[serde(default)]
    pub agrees_without_batch: bool,
    /// Its largest difference once its operands of f16 are given in f32, if next to none is left then.
    pub on_wider_operands: Option<AnyFloat>,
    /// For an origin that `parts` do not judge: how it compares with an evaluation in f64, or why
    /// there is none.
    pub verdict: Option<Verdict>,
    pub unjudged: Option<Unjudged>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AnyFloat(
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub f64,
);

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Verdict {
    /// How many outputs were compared with the evaluation.
    pub outputs: u64,
    pub mean_errors: [AnyFloat; 2],
    /// `None` if neither side clearly is.
    pub nearer: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Unjudged {
    OtherShapes,
    AlreadyInF64,
    /// With the driver's reason.
    Refused(String),
    FarFromBoth,
    /// More influential kinds used up the evaluations.
    LeftOut,
}

/// Which piece of a node's work a `Part` is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Whole,
    /// The node was run with a scale of 1 and a bias of 0.
    WithoutWeights,
    FloatSums,
    IntegerSums,
    ScaleAndBias,
    /// The rows of a product that are left over when it is taken four at a time. `Whole` has the others.
    LastRows,
}

/// A sample of a node's work, restated as one of our ops.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Part {
    pub stage: Stage,
    pub op: String,
    /// How many outputs of the kind's first node were compared with the exact answer.
    pub outputs: u64,
    /// On how many outputs, of all the kind's nodes, the causes were checked.
    #[serde(default)]
    pub checked: u64,
    pub profiles: [Conduct; 2],
    /// Whether the profiles round the same activations to other values, before they multiply.
    #[serde(default)]
    pub rounds_activations_apart: bool,
    /// The profile whose outputs of the whole node are nearer the exact answer, by their mean error.
    /// `None` if neither clearly is.
    pub nearer: Option<String>,
}

impl Part {
    /// What is told of its stage, without the figures.
    pub(super) fn told(&self) -> impl PartialEq {
        let conducts = self.profiles.each_ref().map(|conduct| {
            let within = !conduct.fits() && conduct.is_within_any_order;
            (
                conduct.follows_definition,
                &conduct.cause,
                conduct.certainty,
                conduct.route,
                within,
            )
        });
        (&self.op, self.rounds_activations_apart, conducts)
    }

    /// Whether it is a sum that onnxruntime's driver offers, and whose order the sample did not show.
    pub fn is_worth_probing(&self) -> bool {
        let is_open = |conduct: &Conduct| {
            conduct.is_within_any_order && !conduct.follows_definition && conduct.cause.is_none()
        };
        let offered = ["matmul", RowOp::Mean.name(), RowOp::Sum.name()];
        offered.contains(&self.op.as_str()) && self.profiles.iter().any(is_open)
    }
}

/// A trace makes up no inputs for a node, so it cannot confirm what a kernel does.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// It reproduces every output that was checked, and enough of those could have gone otherwise.
    Fits,
    Unknown,
}

/// What a profile runs, where the other may have a single node.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Route {
    #[default]
    SameOp,
    /// Float ops, in place of an op on codes.
    Dequantized,
    /// The op, in another float type.
    OtherType,
    OtherOps,
}

/// What one profile makes of a `Part`.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Conduct {
    /// The compared outputs of the whole node that are not the exact answer, which is the
    /// operator's real value, rounded once.
    pub inexact: u64,
    /// From that answer, over all the node's outputs.
    #[serde(with = "any_float")]
    #[cfg_attr(test, schemars(with = "crate::json_values::Number"))]
    pub mean_error: f64,
    #[serde(default)]
    pub route: Route,
    /// `None` in a trace that was stored before causes were checked.
    pub certainty: Option<Certainty>,
    /// Whether every output is as our op defines it.
    pub follows_definition: bool,
    pub cause: Option<Cause>,
    /// Whether the op sums floats, and some order of adding could be as far off.
    pub is_within_any_order: bool,
}

/// The behaviours that reproduce every output that was checked.
#[derive(PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    /// As a rule spells it. No rule can say how a convolution walks over its terms, so only
    /// `in_words` has that.
    pub behaves_as: String,
    /// Words that follow "it".
    pub in_words: String,
    /// False if another fits as well.
    pub is_sure: bool,
    /// Whether it gives the outputs only up to the rounding of their sums, and not to the bit.
    #[serde(default)]
    pub is_coarse: bool,
}

/// The values that the two profiles' real runs round to different whole numbers.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Crossings {
    pub tensor: String,
    /// What is rounded, such as "x / scale".
    pub formula: String,
    pub elements: u64,
    pub count: u64,
    /// The first few.
    pub shown: Vec<Crossing>,
}

/// Each pair is for the two profiles. Numbers are as we print them, since they need not be finite.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Crossing {
    pub position: Vec<usize>,
    pub x: [String; 2],
    pub unrounded: [String; 2],
    pub rounded: [String; 2],
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Origin => "origin",
            Self::Carrier => "carrier",
            Self::Amplifier => "amplifier",
        }
    }
}

impl Conduct {
    pub fn fits(&self) -> bool {
        self.certainty == Some(Certainty::Fits)
    }
}

impl TracedNode {
    pub fn differs(&self) -> bool {
        self.difference.is_some_and(|distance| distance.differs())
    }

    /// Whether its outputs were compared, or those of a node that it is judged with.
    pub fn is_compared(&self) -> bool {
        self.difference.is_some() || !self.judged_with.is_empty()
    }
}

impl TracedProfile {
    /// What sentences call this side.
    pub fn called(&self) -> &String {
        self.side.as_ref().unwrap_or(&self.name)
    }
}

impl Findings {
    /// The first origin whose outputs differ in the real runs.
    pub fn start(&self) -> Option<&TracedNode> {
        let is_origin = |node: &&TracedNode| node.roles.contains(&Role::Origin);
        self.nodes
            .iter()
            .filter(is_origin)
            .find(|node| node.differs())
    }

    /// The origins that were seen to move the outputs, the most influential first.
    pub fn most_influential(&self) -> Vec<&TracedNode> {
        let influence = |node: &TracedNode| node.influence.unwrap_or(0.0);
        let mut nodes = Vec::from_iter(self.nodes.iter().filter(|node| influence(node) > 0.0));
        nodes.sort_by(|a, b| influence(b).total_cmp(&influence(a)));
        nodes
    }

    pub fn outputs_differ(&self) -> bool {
        let mut differences = self.outputs.iter().filter_map(|output| output.difference);
        differences.any(|distance| distance.differs())
    }
}
