//! How much evidence it takes to say something. The manual quotes some of these.

use std::ops::RangeInclusive;

/// Some behaviour or other will mend fewer outputs than this by luck.
pub const OUTPUTS_FOR_A_CLAIM: u64 = 4;
/// Two orders of a float sum often round alike, so an order needs more.
pub const OUTPUTS_FOR_AN_ORDER: u64 = 12;
/// A condition that singles out one case says nothing about a path.
pub(crate) const CASES_FOR_A_PATH: usize = 2;
/// A size at which a kernel changes its path can be fitted to any few cases.
pub(crate) const CASES_BESIDE_A_THRESHOLD: usize = 3;
/// Any outputs can be told apart by enough conditions, and that would show nothing.
pub(crate) const MOST_PATHS: usize = 3;
/// Behaviours are told as part of a cause only if they account for this share of the differences.
pub(crate) const SHARE_FOR_A_PARTIAL_CAUSE: f64 = 0.75;
/// With this share of the wrong outputs blank, they were never computed.
pub(crate) const SHARE_OF_BLANKS: f64 = 0.9;

/// A cause is confirmed only by this many new inputs, none of which was used to find it.
pub(crate) const INPUTS_TO_CONFIRM: usize = 96;
/// Most float sums have a single output, so they take more.
pub(crate) const SUMS_TO_CONFIRM: usize = 240;
/// A limit is tried on this many new ordinary inputs.
pub(crate) const INPUTS_FOR_A_LIMIT: usize = 96;

/// A place is confirmed on this many new shapes.
pub(crate) const SHAPES_TO_CONFIRM: usize = 48;
/// The outputs outside a place may all be right by at most this chance.
pub(crate) const CHANCE_OF_A_PLACE: f64 = 1e-4;

/// The magnitudes of ordinary inputs to an elementwise op.
pub(crate) const ORDINARY_ELEMENTS: RangeInclusive<f64> = 1e-6..=256.0;
/// The largest magnitude in an ordinary input to any other op.
pub(crate) const ORDINARY_PEAKS: RangeInclusive<f64> = 2.5e-4..=4096.0;
/// The magnitudes of ordinary results.
pub(crate) const ORDINARY_RESULTS: RangeInclusive<f64> = 1e-12..=1e12;
/// An ordinary value saturates a code by at most this many times the range of its type.
pub(crate) const ORDINARY_SATURATION: f64 = 2.0;

/// How far past a tie a sound kernel may still round the other way, in steps.
pub(crate) const SLACK_OF_A_CODE: f64 = 0.25;
/// A multiplier of 15 bits adds this share of the value to that.
pub(crate) const SLACK_OF_A_MULTIPLIER: f64 = 6.2e-5;
/// Two roundings can each be off by a step, or by a ULP.
pub(crate) const MOST_PLACES: f64 = 2.0;

/// A limit has to reject results that are scaled by this much.
pub(crate) const SPOILING_FACTOR: f64 = 1.04;
/// A limit in ULPs may allow at most this share of a result.
pub(crate) const LOOSEST_ULPS: f64 = 0.02;
