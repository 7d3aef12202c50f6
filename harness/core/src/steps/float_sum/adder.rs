use crate::behaviour::Behaviours;
use crate::number::DType;
use crate::steps::float::Float;

/// Adds products to a sum, in one type.
#[derive(Clone, Copy)]
pub struct Adder {
    pub float: Float,
    /// The arithmetic of the products, if that is narrower than the sum's.
    pub products: Option<Float>,
}

impl Adder {
    pub fn new(dtype: DType, has_f32_products: bool, with: &Behaviours) -> Self {
        let is_wider = has_f32_products && dtype == DType::F64;
        Self {
            float: Float::new(dtype, with),
            products: is_wider.then(|| Float::new(DType::F32, with)),
        }
    }

    #[inline]
    pub fn add_product(&self, sum: f64, (a, b): (f64, f64)) -> f64 {
        match &self.products {
            Some(narrow) => self.float.add(narrow.multiply(a, b), sum),
            None => self
                .float
                .multiply_add(self.operand(a), self.operand(b), sum),
        }
    }

    /// A value that is too wide for the sum's type is converted first, and that may flush it.
    #[inline]
    fn operand(&self, value: f64) -> f64 {
        if self.float.format().round(value) == value {
            value
        } else {
            self.float.round(value)
        }
    }
}
