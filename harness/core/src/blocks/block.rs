//! One block's bytes, read and written by field.

use std::borrow::Cow;

use super::field::{Field, Kind, Role};
use super::format::{BlockFormat, Group};
use crate::number::{DType, Format};

#[derive(Clone)]
pub struct Block<'a> {
    pub format: &'static BlockFormat,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Block<'a> {
    pub fn of(format: &'static BlockFormat, bytes: &'a [u8]) -> Self {
        Self {
            format,
            bytes: bytes.into(),
        }
    }

    pub fn zeros(format: &'static BlockFormat) -> Self {
        Self {
            format,
            bytes: vec![0; format.bytes].into(),
        }
    }

    /// A block whose scales and minimums are all 1, and whose codes are 0.
    pub fn with_unit_scales(format: &'static BlockFormat) -> Self {
        let mut block = Self::zeros(format);
        for field in format
            .fields
            .iter()
            .filter(|field| field.role == Role::Scale)
        {
            let one = if matches!(field.kind, Kind::Exponent) {
                128.0
            } else {
                1.0
            };
            (0..field.count).for_each(|position| field.set(block.bytes.to_mut(), position, one));
        }
        block
    }

    pub fn get(&self, field: &str, position: usize) -> f64 {
        self.format.field(field).get(&self.bytes, position)
    }

    pub fn set(&mut self, field: &str, position: usize, value: f64) {
        self.format
            .field(field)
            .set(self.bytes.to_mut(), position, value);
    }

    pub fn codes(&self) -> Vec<i64> {
        let field = self.format.field("code");
        (0..field.count)
            .map(|position| field.get(&self.bytes, position) as i64)
            .collect()
    }

    pub fn set_codes(&mut self, codes: impl Iterator<Item = f64>) {
        let (field, bytes) = (self.format.field("code"), self.bytes.to_mut());
        for (position, code) in codes.enumerate() {
            field.set(bytes, position, code);
        }
    }

    /// The group of the value at `position`.
    pub fn group_at(&self, position: usize) -> Group {
        (self.format.group)(self, position / self.format.group_length)
    }

    /// The exact values. An f64 holds each.
    pub fn values(&self) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.format.values);
        for codes in self.codes().chunks(self.format.group_length) {
            let Group { scale, offset } = self.group_at(values.len());
            let products = codes
                .iter()
                .map(|&code| (self.format.level)(code) as f64 * scale);
            values
                .extend(products.map(|product| offset.map_or(product, |offset| product + offset)));
        }
        values
    }

    fn sum_field(&self) -> Option<&'static Field> {
        self.format
            .fields
            .iter()
            .find(|field| field.role == Role::Sum)
    }

    /// What the codes make of each sum. A sum that is a float includes the scale.
    fn sums_of_codes(&self, field: &Field) -> Vec<f64> {
        let scale = match field.kind {
            Kind::Plain(DType::F16) => self.get("scale", 0),
            _ => 1.0,
        };
        let codes = self.codes();
        let runs = codes.chunks(codes.len() / field.count);
        runs.map(|run| run.iter().sum::<i64>() as f64 * scale)
            .collect()
    }

    /// Brings its sums, if it has any, into line with its codes.
    pub fn update_sums(&mut self) {
        let Some(field) = self.sum_field() else {
            return;
        };
        for (position, sum) in self.sums_of_codes(field).into_iter().enumerate() {
            field.set(self.bytes.to_mut(), position, sum);
        }
    }

    /// The positions of the sums that its codes cannot have given.
    pub fn wrong_sums(&self) -> Vec<usize> {
        let Some(field) = self.sum_field() else {
            return Vec::new();
        };
        let is_wrong = |&(position, of_codes): &(usize, f64)| {
            let stored = field.get(&self.bytes, position);
            match field.kind {
                Kind::Plain(DType::F16) => {
                    (stored - of_codes).abs() > self.slack_of_sum(stored, of_codes)
                }
                _ => stored != of_codes,
            }
        };
        let sums = self.sums_of_codes(field).into_iter().enumerate();
        sums.filter(is_wrong)
            .map(|(position, _)| position)
            .collect()
    }

    /// A float sum is taken with the scale before that is rounded to f16, and is then rounded
    /// itself.
    fn slack_of_sum(&self, stored: f64, of_codes: f64) -> f64 {
        let may_overflow = Format::F16.round(of_codes * 1.001) == stored;
        if stored.is_infinite() && may_overflow {
            return f64::INFINITY;
        }
        let codes = self.codes().iter().sum::<i64>().abs() as f64;
        let error_of_scale = Format::F16.spacing(self.get("scale", 0)) / 2.0;
        codes * error_of_scale + Format::F16.spacing(of_codes)
    }
}
