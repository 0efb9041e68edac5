//! Parameter vectors without their padding, which differs between processors and need not travel.

use crate::real::Real;

/// Consecutive rows of `stride` entries, of which the first `used` hold parameters.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub rows: usize,
    pub used: usize,
    pub stride: usize,
}

/// The blocks of a vector, in order. An empty vector stays empty in both directions.
pub(crate) struct Layout(pub Vec<Block>);

impl Layout {
    /// A record of `used` parameters for each of `columns`, and one for the biases.
    pub fn of_records(columns: usize, used: usize) -> Self {
        Self(vec![Block {
            rows: columns + 1,
            used,
            stride: crate::kernel::record_width(used),
        }])
    }

    fn rows(&self) -> impl Iterator<Item = &Block> {
        (self.0.iter()).flat_map(|block| std::iter::repeat_n(block, block.rows))
    }

    fn is_tight(&self) -> bool {
        self.0.iter().all(|block| block.used == block.stride)
    }

    pub fn pack<T: Real>(&self, values: &mut Vec<T>) {
        if values.is_empty() || self.is_tight() {
            return;
        }
        let (mut from, mut to) = (0, 0);
        for row in self.rows() {
            values.copy_within(from..from + row.used, to);
            (from, to) = (from + row.stride, to + row.used);
        }
        values.truncate(to);
    }

    /// `None` if `values` has the wrong length.
    pub fn unpack<T: Real>(&self, values: &mut Vec<T>) -> Option<()> {
        let len: usize = self.0.iter().map(|block| block.rows * block.used).sum();
        (values.is_empty() || values.len() == len).then_some(())?;
        if !(values.is_empty() || self.is_tight()) {
            let (mut padded, mut rest) = (Vec::with_capacity(2 * len), &values[..]);
            for row in self.rows() {
                padded.extend_from_slice(rest.split_off(..row.used)?);
                padded.extend(std::iter::repeat_n(T::zero(), row.stride - row.used));
            }
            *values = padded;
        }
        Some(())
    }
}
