//! The orders in which runtimes keep the elements of an image, and moving between them.

use driftcheck::DType;
use driftcheck_core::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// As the user's model has it: batch, channels, and then the spatial axes.
    Plain,
    ChannelsLast,
    /// The shape is the plain one, with the channels padded to whole blocks. Within a block,
    /// channels come last.
    Blocked(usize),
}

/// The size of an image, whatever its layout.
#[derive(Clone, Copy)]
struct Extent {
    batch: usize,
    channels: usize,
    /// The product of the spatial axes.
    places: usize,
}

impl Layout {
    pub const ALL: [Self; 5] = [
        Self::Plain,
        Self::ChannelsLast,
        Self::Blocked(8),
        Self::Blocked(16),
        Self::Blocked(4),
    ];

    /// `None` if a tensor of this shape cannot be an image in this layout.
    fn extent(self, shape: &[usize]) -> Option<Extent> {
        let (batch, channels, spatial) = match (self, shape) {
            (_, [] | [_] | [_, _]) => return None,
            (Self::ChannelsLast, [batch, spatial @ .., channels]) => (batch, channels, spatial),
            (_, [batch, channels, spatial @ ..]) => (batch, channels, spatial),
        };
        channels.is_multiple_of(self.block()).then(|| Extent {
            batch: *batch,
            channels: *channels,
            places: spatial.iter().product(),
        })
    }

    fn block(self) -> usize {
        match self {
            Self::Blocked(block) => block,
            _ => 1,
        }
    }

    fn index(self, extent: Extent, image: usize, channel: usize, place: usize) -> usize {
        let group = match self {
            Self::ChannelsLast => extent.channels,
            _ => self.block(),
        };
        let start = (image * extent.channels + channel - channel % group) * extent.places;
        start + place * group + channel % group
    }
}

/// How the elements of one tensor are found in another that holds the same values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub from: Layout,
    pub to: Layout,
}

/// `tensor` in the type `to`, if both are floats. Otherwise it stays as it is.
pub fn converted(tensor: Tensor, to: DType) -> Tensor {
    if tensor.dtype() == to || !(tensor.dtype().is_float() && to.is_float()) {
        return tensor;
    }
    Tensor::from_values(to, tensor.shape(), |index| tensor.value(index))
}

/// Runtimes swap `i8` and `u8` by moving every code and the zero point by 128. One that has no
/// kernel for a float type takes a wider one.
pub fn are_interchangeable(first: DType, second: DType) -> bool {
    let is_byte = |dtype| matches!(dtype, DType::I8 | DType::U8);
    first == second
        || (first.is_float() && second.is_float())
        || (is_byte(first) && is_byte(second))
}

impl Conversion {
    pub const NONE: Self = Self {
        from: Layout::Plain,
        to: Layout::Plain,
    };

    pub fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
        }
    }

    /// The values of `source`, with the type and in the layout of `like`. Channels that only pad a
    /// block keep their values from `like`. `None` if the shapes do not allow this conversion.
    pub fn apply(self, source: &Tensor, like: &Tensor) -> Option<Tensor> {
        let dtype = like.dtype();
        if source.dtype() != dtype && dtype.is_float() {
            return self.apply(&converted(source.clone(), dtype), like);
        }
        let flip = if source.dtype() == dtype { 0 } else { 0x80 };
        if self == Self::NONE {
            return Some(match flip {
                0 => source.clone(),
                _ => Tensor::from_bits(dtype, source.shape(), |index| source.bits(index) ^ flip),
            });
        }
        let from = self.from.extent(source.shape())?;
        let to = self.to.extent(like.shape())?;
        let channels = from.channels.min(to.channels);
        let fits = from.batch == to.batch
            && from.places == to.places
            && from.channels == channels.next_multiple_of(self.from.block())
            && to.channels == channels.next_multiple_of(self.to.block());
        if !fits {
            return None;
        }
        let mut moved = like.clone();
        for image in 0..to.batch {
            for channel in 0..channels {
                for place in 0..to.places {
                    let bits = source.bits(self.from.index(from, image, channel, place));
                    moved.set_bits(self.to.index(to, image, channel, place), bits ^ flip);
                }
            }
        }
        Some(moved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(to: Layout, shape: &[usize]) -> Option<Vec<i128>> {
        // Three channels of two places, numbered from 1.
        let plain = Tensor::from_bits(DType::U8, &[1, 3, 2], |index| index as u64 + 1);
        let like = Tensor::from_bits(DType::U8, shape, |_| 0);
        let from = Layout::Plain;
        let tensor = Conversion { from, to }.apply(&plain, &like)?;
        Some((0..tensor.len()).map(|at| tensor.integer(at)).collect())
    }

    #[test]
    fn channels_move_last_within_the_image_or_within_a_padded_block() {
        let last = laid_out(Layout::ChannelsLast, &[1, 2, 3]);
        assert_eq!(last.unwrap(), [1, 3, 5, 2, 4, 6]);
        let blocked = laid_out(Layout::Blocked(4), &[1, 4, 2]);
        assert_eq!(blocked.unwrap(), [1, 3, 5, 0, 2, 4, 6, 0]);
        assert_eq!(laid_out(Layout::Blocked(4), &[1, 8, 2]), None);
        assert_eq!(laid_out(Layout::ChannelsLast, &[1, 3, 2]), None);
    }

    #[test]
    fn signed_codes_move_by_128() {
        let signed = Tensor::from_values(DType::I8, &[2], |index| [-128.0, 5.0][index]);
        let like = Tensor::junk(DType::U8, &[2]);
        let unsigned = Conversion::NONE.apply(&signed, &like).unwrap();
        assert_eq!(Vec::from_iter(unsigned.values()), [0.0, 133.0]);
    }
}
