//! Sorts the entries of a matrix into rows: in memory, or by way of a file for each band of rows.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use super::SparseRows;
use crate::limits::{require_memory, zeros};
use crate::source::read_all;

/// A row, a column, and the bits of a value.
pub(super) type Entry = [u32; 3];

pub(super) struct Bands {
    files: VecDeque<BufWriter<File>>,
    band_rows: usize,
    rows_left: usize,
}

impl Bands {
    /// `None` if the matrix is small enough to sort at once, for batches of `batch_bytes`.
    pub(super) fn new(rows: usize, entries: usize, batch_bytes: usize) -> Option<io::Result<Self>> {
        const BATCHES_PER_BAND: usize = 8;
        /// Within the least limit on open files.
        const MOST_BANDS: usize = 200;
        let bytes = size_of::<Entry>().saturating_mul(rows.saturating_add(entries));
        let bands = bytes.div_ceil(batch_bytes.saturating_mul(BATCHES_PER_BAND));
        let band_rows = rows.div_ceil(bands.min(MOST_BANDS));
        let file = |_| tempfile::tempfile().map(BufWriter::new);
        (bands > 1).then(|| {
            Ok(Self {
                files: (0..rows.div_ceil(band_rows))
                    .map(file)
                    .collect::<io::Result<_>>()?,
                band_rows,
                rows_left: rows,
            })
        })
    }

    pub(super) fn add(&mut self, entries: &[Entry]) -> io::Result<()> {
        entries.iter().try_for_each(|&[row, column, value]| {
            let (band, row) = (row as usize / self.band_rows, row as usize % self.band_rows);
            self.files[band].write_all(bytemuck::bytes_of(&[row as u32, column, value]))
        })
    }

    pub(super) fn next_rows(&mut self, columns: usize) -> io::Result<SparseRows> {
        let file = self.files.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut file = file.into_inner()?;
        file.rewind()?;
        let entries: Vec<Entry> = bytemuck::pod_collect_to_vec(&read_all(file)?);
        let rows = self.band_rows.min(self.rows_left);
        self.rows_left -= rows;
        into_rows(&entries, rows, columns)
    }
}

/// Sorts entries into rows by counting. Repeated ones stay, and act as their sum, as in SciPy.
pub(super) fn into_rows(entries: &[Entry], rows: usize, columns: usize) -> io::Result<SparseRows> {
    require_memory(rows.saturating_add(entries.len()).saturating_mul(8))?;
    let mut offsets = zeros::<u64>(rows + 1)?;
    let (mut indices, mut values) = (zeros(entries.len())?, zeros(entries.len())?);
    for &[row, ..] in entries {
        offsets[row as usize] += 1;
    }
    for row in 0..rows {
        offsets[row + 1] += offsets[row];
    }
    // Each offset is now the end of its row, and falls to the start as the row fills from the back.
    for &[row, column, value] in entries.iter().rev() {
        offsets[row as usize] -= 1;
        let place = offsets[row as usize] as usize;
        (indices[place], values[place]) = (column, f32::from_bits(value));
    }
    Ok(SparseRows {
        offsets: offsets.into(),
        indices: indices.into(),
        values: values.into(),
        columns,
    })
}
