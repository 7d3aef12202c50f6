//! The pixels under each position of a filter.

use driftcheck::{Call, Stop};

/// Where one tap falls.
#[derive(Clone, Copy, PartialEq)]
pub enum Tap {
    Pixel(usize),
    Padding,
    /// Past the padding too, which only `ceil_mode` allows.
    Beyond,
}

impl Tap {
    pub fn pixel(self) -> Option<usize> {
        match self {
            Self::Pixel(pixel) => Some(pixel),
            Self::Padding | Self::Beyond => None,
        }
    }
}

/// The taps of each output position, for a `filter` of these lengths.
pub fn windows(call: &Call, filter: &[usize]) -> Result<Vec<Vec<Tap>>, Stop> {
    let (x, y) = (call.shape("x")?, call.shape("y")?);
    let [strides, dilations, pads] =
        ["stride", "dilation", "pads"].map(|key| call.list::<usize>(key));
    let (strides, dilations, pads) = (strides?, dilations?, pads?);
    let mut windows: Vec<Vec<Tap>> = (0..x[0]).map(|batch| vec![Tap::Pixel(batch)]).collect();
    for (axis, &taps) in filter.iter().enumerate() {
        let (length, before, after) = (x[axis + 1], pads[axis], pads[axis + filter.len()]);
        let refine = |outer: Tap, padded: usize| match outer {
            _ if padded >= before + length + after => Tap::Beyond,
            Tap::Pixel(pixel) if (before..before + length).contains(&padded) => {
                Tap::Pixel(pixel * length + padded - before)
            }
            Tap::Pixel(_) => Tap::Padding,
            outside => outside,
        };
        let mut refined = Vec::new();
        for window in &windows {
            for output in 0..y[axis + 1] {
                let padded = || (0..taps).map(|tap| output * strides[axis] + tap * dilations[axis]);
                refined.push(
                    window
                        .iter()
                        .flat_map(|&outer| padded().map(move |at| refine(outer, at)))
                        .collect(),
                );
            }
        }
        windows = refined;
    }
    Ok(windows)
}
