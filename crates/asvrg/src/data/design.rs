//! Rows as lists of entries, in the columns and units that a fit works in. Models that keep one
//! record for each column read dense and sparse rows through this alone.

use bytemuck::cast_slice;

use super::recoding::{DROPPED, Recoder};
use super::{Csr, Reader, Recoding, Rows, Scaling};
use crate::kernel::{Upcoming, prefetch_at, vectorized};

/// Dense entries that are tested for zero at once.
const GROUP: usize = 32;

/// One row's entries. In a [`Design`] their columns rise.
#[derive(Clone, Copy, Default)]
pub(crate) struct Row<'a> {
    pub indices: &'a [u32],
    pub values: &'a [f32],
}

impl<'a> Row<'a> {
    /// Whether the k-th entry is in column k, as in a dense row. The columns must rise.
    #[inline(always)]
    pub fn is_prefix(self) -> bool {
        (self.indices.last()).is_some_and(|&last| last as usize + 1 == self.indices.len())
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, f32)> + 'a {
        self.indices
            .iter()
            .zip(self.values)
            .map(|(&j, &a)| (j as usize, a))
    }
}

/// Room for rows of one design that are not read in place.
#[derive(Default)]
pub(crate) struct RowBuffer {
    all: Vec<f32>,
    pub(super) entries: Vec<(u32, f64)>,
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<f32>,
}

pub(crate) struct Design<'a> {
    pub columns: usize,
    store: Store<'a>,
}

enum Store<'a> {
    Borrowed(Csr<'a>),
    /// Sparse rows, recoded whenever they are read.
    Recoded(Csr<'a>, Recoder),
    Rewritten {
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f32>,
    },
    /// Dense rows without their zeros, and the fit's column for each of the user's.
    Compressed(Reader<'a>, Option<Vec<u32>>),
    /// Dense rows with their zeros, and the indices that they all share.
    Whole(Reader<'a>, Vec<u32>),
}

impl<'a> Design<'a> {
    /// Copies nothing.
    pub fn new(rows: Rows<'a>, recoding: &Recoding) -> Self {
        let unchanged = recoding.kept.is_none() && recoding.scaling.is_none();
        let store = match rows {
            Rows::Dense(matrix) => {
                let identity = || Scaling::identity(rows.columns());
                let scaling = recoding.scaling.clone().unwrap_or_else(identity);
                Store::Compressed(
                    Reader::new(matrix, &scaling),
                    recoding.targets(rows.columns()),
                )
            }
            Rows::Sparse(csr) if unchanged && csr.canonical => Store::Borrowed(csr),
            Rows::Sparse(csr) => Store::Recoded(csr, Recoder::new(recoding, csr.columns())),
        };
        Self {
            columns: recoding.kept.as_ref().map_or(rows.columns(), Vec::len),
            store,
        }
    }

    /// Recodes sparse rows once and for all, into a copy.
    pub fn stored(self) -> Self {
        let Store::Recoded(csr, recoder) = &self.store else {
            return self;
        };
        let (entries, mut buffer) = (Rows::Sparse(*csr).entries(), RowBuffer::default());
        let (mut indices, mut values) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        let mut offsets = vec![0];
        for row in 0..csr.rows() {
            let row = recoder.recode(csr.row(row), &mut buffer);
            indices.extend_from_slice(row.indices);
            values.extend_from_slice(row.values);
            offsets.push(indices.len());
        }
        Self {
            store: Store::Rewritten {
                offsets,
                indices,
                values,
            },
            ..self
        }
    }

    /// Keeps the zeros in dense rows, or leaves them out. Keeping them spares a search for them,
    /// and look-ups by index.
    pub fn with_zeros(self, keep: bool) -> Self {
        let store = match self.store {
            Store::Compressed(reader, None) if keep => {
                Store::Whole(reader, (0..self.columns as u32).collect())
            }
            Store::Whole(reader, _) if !keep => Store::Compressed(reader, None),
            store => store,
        };
        Self { store, ..self }
    }

    pub fn keeps_zeros(&self) -> bool {
        matches!(self.store, Store::Whole(..))
    }

    /// The dense rows, if a tile of them is best multiplied whole by records of this `width`.
    pub fn whole(&self, width: usize) -> Option<&Reader<'a>> {
        self.reader().filter(|_| width == 1 || self.keeps_zeros())
    }

    /// The dense rows, if they keep all their columns.
    pub fn reader(&self) -> Option<&Reader<'a>> {
        match &self.store {
            Store::Compressed(reader, None) | Store::Whole(reader, _) => Some(reader),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn row<'b>(&'b self, row: usize, buffer: &'b mut RowBuffer) -> Row<'b> {
        match &self.store {
            Store::Borrowed(csr) => csr.row(row),
            _ => self.other_row(row, buffer),
        }
    }

    #[inline(never)]
    fn other_row<'b>(&'b self, row: usize, buffer: &'b mut RowBuffer) -> Row<'b> {
        match &self.store {
            Store::Borrowed(_) | Store::Rewritten { .. } => self.in_memory(row),
            Store::Recoded(csr, recoder) => recoder.recode(csr.row(row), buffer),
            Store::Compressed(reader, targets) => compress(reader, targets.as_deref(), row, buffer),
            Store::Whole(reader, indices) => {
                let values = &mut buffer.values;
                values.resize(indices.len(), 0.0);
                vectorized(
                    #[inline(always)]
                    || reader.read(row, values),
                );
                Row { indices, values }
            }
        }
    }

    /// The sparse entries that [`row`](Self::row) will read.
    #[inline(always)]
    fn in_memory(&self, row: usize) -> Row<'_> {
        match &self.store {
            Store::Borrowed(csr) | Store::Recoded(csr, _) => csr.row(row),
            Store::Rewritten {
                offsets,
                indices,
                values,
            } => {
                let entries = offsets[row]..offsets[row + 1];
                Row {
                    indices: &indices[entries.clone()],
                    values: &values[entries],
                }
            }
            Store::Compressed(..) | Store::Whole(..) => Row::default(),
        }
    }

    /// Starts loading where a sparse row lies, which [`upcoming`](Self::upcoming) would wait for.
    #[inline(always)]
    pub fn prefetch_place(&self, row: usize) {
        match &self.store {
            Store::Borrowed(csr) | Store::Recoded(csr, _) => prefetch_at(csr.offsets, row),
            Store::Rewritten { offsets, .. } => prefetch_at(offsets, row),
            Store::Compressed(..) | Store::Whole(..) => {}
        }
    }

    /// The memory that a row will be read from.
    #[inline(always)]
    pub fn upcoming(&self, row: usize) -> Upcoming<'_> {
        if let Store::Compressed(reader, _) | Store::Whole(reader, _) = &self.store {
            let bytes = reader.matrix().row_bytes(row);
            return Upcoming(bytes.split_at(bytes.len() / 2).into());
        }
        let Row { indices, values } = self.in_memory(row);
        Upcoming([cast_slice(indices), cast_slice(values)])
    }
}

fn compress<'b>(
    reader: &Reader,
    targets: Option<&[u32]>,
    row: usize,
    buffer: &'b mut RowBuffer,
) -> Row<'b> {
    let RowBuffer {
        all,
        indices,
        values,
        ..
    } = buffer;
    let room = reader.matrix().columns().next_multiple_of(GROUP);
    all.resize(room, 0.0);
    values.resize(room, 0.0);
    indices.resize(room, 0);
    let mut len = 0;
    vectorized(
        #[inline(always)]
        || {
            reader.read(row, all);
            for (group, first) in all
                .as_chunks::<GROUP>()
                .0
                .iter()
                .zip((0u32..).step_by(GROUP))
            {
                let mut bits = (0..GROUP).fold(0, |bits, l| bits | u32::from(group[l] != 0.0) << l);
                if bits == u32::MAX && targets.is_none() {
                    values[len..len + GROUP].copy_from_slice(group);
                    indices[len..len + GROUP]
                        .iter_mut()
                        .zip(first..)
                        .for_each(|(index, j)| *index = j);
                    (len, bits) = (len + GROUP, 0);
                }
                while bits != 0 {
                    let (l, j) = (
                        bits.trailing_zeros() as usize,
                        first + bits.trailing_zeros(),
                    );
                    let target = targets.map_or(j, |targets| targets[j as usize]);
                    (indices[len], values[len]) = (target, group[l]);
                    len += usize::from(target != DROPPED);
                    bits &= bits - 1;
                }
            }
        },
    );
    Row {
        indices: &indices[..len],
        values: &values[..len],
    }
}
