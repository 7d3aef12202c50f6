//! Tensors.

use crate::digest::Digest;
use crate::max_size::{RANK, TENSOR_ELEMENTS};
use crate::number::{DType, text};

#[cfg(target_endian = "big")]
compile_error!("tensors are stored as the little-endian bytes of the driver protocol");

/// What an output holds until a kernel writes it: far from zero as a float, and outside every 4-bit
/// type.
const JUNK: u64 = u64::from_le_bytes([0x5a; 8]);

/// Row-major elements.
#[derive(Clone, Debug)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    len: usize,
    /// Words, so that the bytes are aligned for every element type.
    words: Vec<u64>,
}

/// How many elements `shape` has, unless that is past the limits.
pub fn element_count(shape: &[usize]) -> Result<usize, String> {
    if shape.len() > RANK {
        return Err(format!("rank {} is over the limit of {RANK}", shape.len()));
    }
    // An empty dimension must not hide huge ones, since strides multiply them too.
    let span = shape
        .iter()
        .try_fold(1_usize, |product, &dim| product.checked_mul(dim.max(1)));
    match span {
        Some(..=TENSOR_ELEMENTS) => Ok(shape.iter().product()),
        _ => Err(format!(
            "shape {shape:?} is over the limit of {TENSOR_ELEMENTS} elements"
        )),
    }
}

/// The position of the element at row-major `index`.
pub fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut position = vec![0; shape.len()];
    for (slot, &dim) in position.iter_mut().zip(shape).rev() {
        (*slot, index) = (index % dim, index / dim);
    }
    position
}

impl Tensor {
    pub fn junk(dtype: DType, shape: &[usize]) -> Self {
        let len = shape.iter().product::<usize>();
        Self {
            dtype,
            shape: shape.to_vec(),
            len,
            words: vec![JUNK; (len * dtype.size()).div_ceil(8)],
        }
    }

    /// Calls `bits` for each index, in order.
    #[inline]
    pub fn from_bits(dtype: DType, shape: &[usize], bits: impl FnMut(usize) -> u64) -> Self {
        let mut tensor = Self::junk(dtype, shape);
        tensor.fill(bits);
        tensor
    }

    #[inline]
    pub fn fill(&mut self, mut bits: impl FnMut(usize) -> u64) {
        match self.dtype.size() {
            1 => self.fill_as(|index| bits(index) as u8),
            2 => self.fill_as(|index| bits(index) as u16),
            4 => self.fill_as(|index| bits(index) as u32),
            _ => self.fill_as(bits),
        }
    }

    #[inline]
    fn fill_as<T: bytemuck::Pod>(&mut self, mut element: impl FnMut(usize) -> T) {
        for (index, slot) in self.elements_mut().iter_mut().enumerate() {
            *slot = element(index);
        }
    }

    /// Rounds each value to `dtype`.
    #[inline]
    pub fn from_values(dtype: DType, shape: &[usize], mut value: impl FnMut(usize) -> f64) -> Self {
        Self::from_bits(dtype, shape, |index| dtype.encode(value(index)))
    }

    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Option<Self> {
        (bytes.len() == shape.iter().product::<usize>() * dtype.size()).then(|| {
            let mut tensor = Self::junk(dtype, shape);
            tensor.bytes_mut().copy_from_slice(bytes);
            tensor
        })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn elements<T: bytemuck::Pod>(&self) -> &[T] {
        &bytemuck::cast_slice(&self.words)[..self.len * self.dtype.size() / size_of::<T>()]
    }

    #[inline]
    pub fn elements_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.words)
            [..self.len * self.dtype.size() / size_of::<T>()]
    }

    pub fn bytes(&self) -> &[u8] {
        self.elements()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.elements_mut()
    }

    #[inline]
    pub fn bits(&self, index: usize) -> u64 {
        match self.dtype.size() {
            1 => bytemuck::cast_slice::<_, u8>(&self.words)[index].into(),
            2 => bytemuck::cast_slice::<_, u16>(&self.words)[index].into(),
            4 => bytemuck::cast_slice::<_, u32>(&self.words)[index].into(),
            _ => self.words[index],
        }
    }

    pub fn set_bits(&mut self, index: usize, bits: u64) {
        let size = self.dtype.size();
        self.bytes_mut()[index * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    /// Exact, except for 64-bit integers past 2^53.
    #[inline]
    pub fn value(&self, index: usize) -> f64 {
        match self.dtype {
            DType::F32 => bytemuck::cast_slice::<_, f32>(&self.words)[index].into(),
            other => other.decode(self.bits(index)),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = f64> + Clone + '_ {
        (0..self.len).map(|index| self.value(index))
    }

    #[inline]
    pub fn integer(&self, index: usize) -> i128 {
        self.dtype.decode_integer(self.bits(index))
    }

    pub fn show(&self, index: usize) -> String {
        text::show(self.bits(index), self.dtype)
    }

    /// The stored bits of an element that a kernel has not written.
    pub fn unwritten_bits(dtype: DType) -> u64 {
        JUNK >> (64 - 8 * dtype.size())
    }

    /// The indices at which `other`, of the same type and shape, holds something else. All NaNs
    /// count as equal.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = usize> + 'a {
        self.bit_differences(other)
            .filter(|&index| self.differs_at(other, index))
    }

    /// The indices at which `other`, of the same type and shape, holds other bits.
    pub fn bit_differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = usize> + 'a {
        // Nearly all of a tensor is usually equal, and comparing bytes finds that out fastest.
        const STRETCH: usize = 256;
        let size = STRETCH * self.dtype.size();
        let stretches = self.bytes().chunks(size).zip(other.bytes().chunks(size));
        stretches
            .enumerate()
            .filter(|(_, (ours, theirs))| ours != theirs)
            .flat_map(|(stretch, _)| stretch * STRETCH..self.len.min((stretch + 1) * STRETCH))
            .filter(|&index| self.bits(index) != other.bits(index))
    }

    #[inline]
    pub fn differs_at(&self, other: &Self, index: usize) -> bool {
        self.bits(index) != other.bits(index)
            && !(self.dtype.is_float() && self.value(index).is_nan() && other.value(index).is_nan())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape == other.shape
    }

    pub fn equals(&self, other: &Self) -> bool {
        self.is_like(other) && self.differences(other).next().is_none()
    }

    /// The same for tensors that are `equals`: every NaN is first replaced by one canonical NaN.
    pub fn digest(&self) -> String {
        let start = Digest::default().with(format!("{}{:?}", self.dtype, self.shape));
        if self.dtype.is_float() && self.values().any(f64::is_nan) {
            let canonical = Self::from_values(self.dtype, &self.shape, |index| self.value(index));
            return start.with(canonical.bytes()).finish();
        }
        start.with(self.bytes()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shape_products_never_overflow() {
        assert_eq!(element_count(&[2, 0, 3]), Ok(0));
        assert_eq!(element_count(&[]), Ok(1));
        for shape in [
            &[65_536, 65_536][..],
            &[0, usize::MAX, 2],
            &[TENSOR_ELEMENTS + 1],
            &[1; RANK + 1],
        ] {
            assert!(element_count(shape).unwrap_err().contains("limit"));
        }
    }

    #[test]
    fn nans_are_equal_and_zeros_are_not() {
        let tensor = |bits: [u64; 2]| Tensor::from_bits(DType::F32, &[2], |index| bits[index]);
        let golden = tensor([0x7fc0_0000, 0]);
        assert!(golden.equals(&tensor([0xffc0_0001, 0])));
        assert_eq!(golden.digest(), tensor([0xffc0_0001, 0]).digest());
        assert_eq!(
            golden
                .differences(&tensor([0x7fc0_0000, 0x8000_0000]))
                .collect::<Vec<_>>(),
            [1]
        );
    }
}
