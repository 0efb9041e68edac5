//! Turns the body of an array file into numbers, a block at a time.

use std::io::{self, Read};

use bytes::Bytes;
use half::f16;

use super::Values;
use crate::buffer::Buffer;
use crate::limits::reserve_exact;

/// Small enough to stay in cache between being read and being converted.
const BLOCK_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ElementType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl ElementType {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// What makes values of a body without a copy, if it is already in one of our three types.
    pub(super) fn in_place(self, order: ByteOrder) -> Option<fn(Bytes) -> Values> {
        let is_native = (order == ByteOrder::Little) == cfg!(target_endian = "little");
        match self {
            Self::U8 => Some(|body| Values::U8(Buffer::of_bytes(body))),
            Self::F32 if is_native => Some(|body| Values::F32(Buffer::of_bytes(body))),
            Self::F64 if is_native => Some(|body| Values::F64(Buffer::of_bytes(body))),
            _ => None,
        }
    }
}

/// The elements still to be read from a stream.
pub(super) struct Body<R> {
    pub stream: R,
    pub byte_order: ByteOrder,
    pub count: usize,
}

impl<R: Read> Body<R> {
    /// Reads into the narrowest of our three types that loses nothing. If the stream ends early,
    /// there are fewer than `count` values.
    pub(super) fn read(self, element: ElementType) -> io::Result<Values> {
        use ElementType as Type;
        Ok(match element {
            Type::Bool => Values::U8(self.decode(|[byte]| u8::from(byte != 0))?),
            Type::U8 => Values::U8(self.decode(u8::from_le_bytes)?),
            Type::I8 => Values::F32(self.decode(|b| i8::from_le_bytes(b).into())?),
            Type::U16 => Values::F32(self.decode(|b| u16::from_le_bytes(b).into())?),
            Type::I16 => Values::F32(self.decode(|b| i16::from_le_bytes(b).into())?),
            Type::F16 => Values::F32(self.decode(|b| f16::from_le_bytes(b).into())?),
            Type::F32 => Values::F32(self.decode(f32::from_le_bytes)?),
            Type::U32 => Values::F64(self.decode(|b| u32::from_le_bytes(b).into())?),
            Type::I32 => Values::F64(self.decode(|b| i32::from_le_bytes(b).into())?),
            Type::U64 => Values::F64(self.decode(|b| u64::from_le_bytes(b) as f64)?),
            Type::I64 => Values::F64(self.decode(|b| i64::from_le_bytes(b) as f64)?),
            Type::F64 => Values::F64(self.decode(f64::from_le_bytes)?),
        })
    }

    fn decode<T, const SIZE: usize>(
        mut self,
        from_le_bytes: impl Fn([u8; SIZE]) -> T,
    ) -> io::Result<Buffer<T>> {
        let mut values: Vec<T> = Vec::new();
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        while values.len() < self.count {
            let missing = self.count - values.len();
            let wanted = missing.min(BLOCK_BYTES / SIZE);
            block.clear();
            self.stream
                .by_ref()
                .take((wanted * SIZE) as u64)
                .read_to_end(&mut block)?;
            let (elements, _) = block.as_chunks_mut::<SIZE>();
            if self.byte_order == ByteOrder::Big {
                elements.iter_mut().for_each(|bytes| bytes.reverse());
            }
            // Memory follows the bytes that arrive, since a header may lie. Growth stops at the
            // promised size.
            if values.capacity() - values.len() < elements.len() {
                let more = (values.len() / 4).clamp(wanted, missing);
                reserve_exact(&mut values, more)?;
            }
            values.extend(elements.iter().map(|&bytes| from_le_bytes(bytes)));
            if elements.len() < wanted {
                break;
            }
        }
        Ok(values.into())
    }
}
