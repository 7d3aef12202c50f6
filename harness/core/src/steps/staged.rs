//! A mean that is quantized after its first axis, as the Arm Compute Library's tests did.

use crate::behaviour::{Choice, Trap};

pub static STAGED: Choice = Choice::new(
    "stages of a mean",
    "staged",
    "averages one axis in f32, quantizes, and averages the codes along the other axes by integer division",
)
.common(Trap::RareValues, "a mean over several axes that changes the scale");

pub static CHOICES: &[&Choice] = &[&STAGED];

/// Averages the first stage's `codes` along axes of the given lengths, innermost first.
pub fn later_stages(mut codes: Vec<i128>, lengths: impl Iterator<Item = usize>) -> i128 {
    for length in lengths {
        let mean = |row: &[i128]| row.iter().sum::<i128>() / length as i128;
        codes = codes.chunks(length).map(mean).collect();
    }
    codes[0]
}
