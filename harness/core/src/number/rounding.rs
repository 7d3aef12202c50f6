/// A way to choose between the two integers around a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Truncate,
    Floor,
    TiesEven,
    TiesAway,
    TiesUp,
    Ceiling,
    TiesDown,
    TiesTowardZero,
}

impl Rounding {
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        match self {
            Self::Truncate => value.trunc(),
            Self::Floor => value.floor(),
            Self::TiesEven => value.round_ties_even(),
            Self::TiesAway => value.round(),
            // Adding a half first would itself round.
            Self::TiesUp if value - value.floor() >= 0.5 => value.floor() + 1.0,
            Self::TiesUp => value.floor(),
            Self::Ceiling => value.ceil(),
            Self::TiesDown => -Self::TiesUp.round(-value),
            Self::TiesTowardZero => Self::TiesDown.round(value.abs()).copysign(value),
        }
    }

    /// `value / 2^places`, rounded.
    pub fn shift_right(self, value: i128, places: u32) -> i128 {
        let below = value >> places;
        let twice_rest = (value - (below << places)) * 2;
        let whole = 1 << places;
        let up = match self {
            Self::Truncate => value < 0 && twice_rest > 0,
            Self::Floor => false,
            Self::Ceiling => twice_rest > 0,
            _ if twice_rest != whole => twice_rest > whole,
            Self::TiesEven => below & 1 == 1,
            Self::TiesAway => value > 0,
            Self::TiesUp => true,
            Self::TiesDown => false,
            Self::TiesTowardZero => value < 0,
        };
        below + i128::from(up)
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::*;

    #[test]
    fn each_rounding_treats_ties_and_signs_its_own_way() {
        let values = [-2.5, -1.5, -0.25, 0.499_999_999_999_999_94, 1.5, 2.5];
        assert_eq!(
            values.map(|v| Truncate.round(v) as i32),
            [-2, -1, 0, 0, 1, 2]
        );
        assert_eq!(values.map(|v| Floor.round(v) as i32), [-3, -2, -1, 0, 1, 2]);
        assert_eq!(
            values.map(|v| TiesEven.round(v) as i32),
            [-2, -2, 0, 0, 2, 2]
        );
        assert_eq!(
            values.map(|v| TiesAway.round(v) as i32),
            [-3, -2, 0, 0, 2, 3]
        );
        assert_eq!(values.map(|v| TiesUp.round(v) as i32), [-2, -1, 0, 0, 2, 3]);
        assert_eq!(
            values.map(|v| Ceiling.round(v) as i32),
            [-2, -1, 0, 1, 2, 3]
        );
        assert_eq!(
            values.map(|v| TiesDown.round(v) as i32),
            [-3, -2, 0, 0, 1, 2]
        );
        assert_eq!(
            values.map(|v| TiesTowardZero.round(v) as i32),
            [-2, -1, 0, 0, 1, 2]
        );
    }

    #[test]
    fn shifting_agrees_with_rounding_the_quotient() {
        for rounding in [
            Truncate,
            Floor,
            TiesEven,
            TiesAway,
            TiesUp,
            Ceiling,
            TiesDown,
            TiesTowardZero,
        ] {
            for (value, places) in
                (-40..=40).flat_map(|value| (0..4).map(move |places| (value, places)))
            {
                let quotient = value as f64 / f64::from(1 << places);
                assert_eq!(
                    rounding.shift_right(value, places),
                    rounding.round(quotient) as i128
                );
            }
        }
    }
}
