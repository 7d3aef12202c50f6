//! Reading the tables of a FlatBuffer, with every offset checked.
//!
//! The `flatbuffers` crate reads only through generated code that is full of `unsafe`.

/// What is wrong with the file.
pub type Damage = String;

pub trait Scalar: Sized {
    fn read(bytes: &[u8], at: usize) -> Option<Self>;
}

macro_rules! scalars {
    ($($number:ty),*) => {$(
        impl Scalar for $number {
            fn read(bytes: &[u8], at: usize) -> Option<Self> {
                Some(Self::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
            }
        }
    )*};
}
scalars!(u8, i8, u16, i32, u32, i64, u64, f32);

fn outside(at: usize) -> Damage {
    format!("it is truncated or damaged: it points outside itself, to byte {at}")
}

fn read<T: Scalar>(bytes: &[u8], at: usize) -> Result<T, Damage> {
    T::read(bytes, at).ok_or_else(|| outside(at))
}

fn follow(bytes: &[u8], at: usize) -> Result<usize, Damage> {
    Ok(at + read::<u32>(bytes, at)? as usize)
}

/// A field is named by its position in the schema.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    bytes: &'a [u8],
    /// `None` for a table that was left out, all of whose fields have their defaults.
    start: Option<usize>,
}

impl<'a> Table<'a> {
    pub fn root(bytes: &'a [u8]) -> Result<Self, Damage> {
        Ok(Self {
            bytes,
            start: Some(follow(bytes, 0)?),
        })
    }

    fn place_of(self, field: usize) -> Result<Option<usize>, Damage> {
        let Some(start) = self.start else {
            return Ok(None);
        };
        let layout = start.checked_add_signed(-(read::<i32>(self.bytes, start)? as isize));
        let layout = layout.ok_or_else(|| outside(start))?;
        let entry = 4 + 2 * field;
        if entry >= read::<u16>(self.bytes, layout)?.into() {
            return Ok(None);
        }
        let offset: u16 = read(self.bytes, layout + entry)?;
        Ok((offset != 0).then(|| start + usize::from(offset)))
    }

    fn target_of(self, field: usize) -> Result<Option<usize>, Damage> {
        self.place_of(field)?
            .map(|at| follow(self.bytes, at))
            .transpose()
    }

    pub fn has(self, field: usize) -> Result<bool, Damage> {
        Ok(self.place_of(field)?.is_some())
    }

    pub fn scalar<T: Scalar>(self, field: usize, default: T) -> Result<T, Damage> {
        self.place_of(field)?
            .map_or(Ok(default), |at| read(self.bytes, at))
    }

    pub fn flag(self, field: usize) -> Result<bool, Damage> {
        Ok(self.scalar(field, 0_u8)? != 0)
    }

    pub fn table(self, field: usize) -> Result<Self, Damage> {
        Ok(Self {
            start: self.target_of(field)?,
            ..self
        })
    }

    /// Where a vector's elements of `size` bytes lie.
    fn vector(self, field: usize, size: usize) -> Result<std::ops::Range<usize>, Damage> {
        let Some(at) = self.target_of(field)? else {
            return Ok(0..0);
        };
        let end = at + 4 + read::<u32>(self.bytes, at)? as usize * size;
        if end > self.bytes.len() {
            Err(outside(end))
        } else {
            Ok(at + 4..end)
        }
    }

    pub fn bytes(self, field: usize) -> Result<&'a [u8], Damage> {
        Ok(&self.bytes[self.vector(field, 1)?])
    }

    pub fn text(self, field: usize) -> Result<String, Damage> {
        Ok(String::from_utf8_lossy(self.bytes(field)?).into_owned())
    }

    pub fn list<T: Scalar>(self, field: usize) -> Result<Vec<T>, Damage> {
        let places = self.vector(field, size_of::<T>())?.step_by(size_of::<T>());
        places.map(|at| read(self.bytes, at)).collect()
    }

    pub fn tables(self, field: usize) -> Result<Vec<Self>, Damage> {
        let table = |at| {
            Ok(Self {
                start: Some(follow(self.bytes, at)?),
                ..self
            })
        };
        self.vector(field, 4)?.step_by(4).map(table).collect()
    }
}
