//! Sparse rows, as LIBSVM and SciPy's NPZ files hold them.

mod bands;
pub(crate) mod libsvm;
pub(crate) mod npz;

use crate::buffer::Buffer;

/// Rows in compressed sparse row form: eight bytes for each entry and each row.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows {
    /// Where each row's entries start, then where the last ends.
    pub offsets: Buffer<u64>,
    /// The column of each entry, from 0.
    pub indices: Buffer<u32>,
    /// The value of each entry.
    pub values: Buffer<f32>,
    /// The number of columns.
    pub columns: usize,
}

impl SparseRows {
    pub(crate) fn empty() -> Self {
        Self {
            offsets: vec![0].into(),
            indices: Vec::new().into(),
            values: Vec::new().into(),
            columns: 0,
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Keeps the rows whose flag is set, in place.
    pub(crate) fn retain_rows(&mut self, keep: &[bool]) {
        self.retain(|row| keep[row], |_| true);
    }

    /// Sets the number of columns, and returns how many entries lay beyond it and are gone.
    pub(crate) fn resize(&mut self, columns: usize) -> usize {
        let entries = self.indices.len();
        if columns < self.columns {
            self.retain(|_| true, |index| (index as usize) < columns);
        }
        self.columns = columns;
        entries - self.indices.len()
    }

    fn retain(&mut self, keep_row: impl Fn(usize) -> bool, keep_index: impl Fn(u32) -> bool) {
        let offsets = self.offsets.to_mut();
        let (indices, values) = (self.indices.to_mut(), self.values.to_mut());
        let (mut rows, mut entries, mut start) = (0, 0, 0);
        for row in 0..offsets.len() - 1 {
            let end = offsets[row + 1] as usize;
            if keep_row(row) {
                for entry in start..end {
                    indices[entries] = indices[entry];
                    values[entries] = values[entry];
                    entries += usize::from(keep_index(indices[entry]));
                }
                rows += 1;
                offsets[rows] = entries as u64;
            }
            start = end;
        }
        offsets.truncate(rows + 1);
        indices.truncate(entries);
        values.truncate(entries);
    }
}
