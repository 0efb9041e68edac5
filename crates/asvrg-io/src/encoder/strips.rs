//! Turns encoded columns into rows, dense or sparse.

use std::path::Path;

use crate::array::{Array, Values};
use crate::error::{Error, Result};
use crate::examples::Storage;
use crate::limits::{require_memory, zeros};
use crate::schema::Input;
use crate::sparse::SparseRows;
use crate::table::PerRow;
use crate::threads::map;

/// The code of a row that has none of a strip's features.
pub(super) const NONE: u32 = u32::MAX;

/// Rows that are filled together, a strip at a time, while they stay in cache.
const BAND_ROWS: usize = 256;

/// Neighbouring features, of which each row has at most one.
pub(super) enum Strip {
    Values(PerRow<f32>),
    OneHot { codes: PerRow<u32>, width: usize },
}

impl Strip {
    /// The rows of each chunk of the table.
    fn chunk_rows(&self) -> Vec<usize> {
        match self {
            Self::Values(values) => values.parts.iter().map(|part| part.rows()).collect(),
            Self::OneHot { codes, .. } => codes.parts.iter().map(|part| part.rows()).collect(),
        }
    }

    fn entries(&self, chunk: usize) -> usize {
        match self {
            Self::Values(values) => values.parts[chunk].rows(),
            Self::OneHot { codes, .. } => codes.parts[chunk].count(|code| code != NONE),
        }
    }

    /// Shows `visit` each of `rows`, which start at `top` in a chunk, with its code and value.
    #[inline(always)]
    fn zip<R>(
        &self,
        (chunk, top): (usize, usize),
        rows: impl Iterator<Item = R>,
        visit: impl Fn(R, u32, f32),
    ) {
        match self {
            Self::Values(values) => values.parts[chunk].zip(top, rows, |row, x| visit(row, 0, x)),
            Self::OneHot { codes, .. } => {
                codes.parts[chunk].zip(top, rows, |row, code| visit(row, code, 1.0));
            }
        }
    }
}

/// Each strip with its first feature.
fn with_starts(strips: &[Strip]) -> impl Iterator<Item = (&Strip, u32)> {
    let mut end = 0;
    strips.iter().map(move |strip| {
        let start = end;
        end += match strip {
            Strip::Values(_) => 1,
            Strip::OneHot { width, .. } => *width as u32,
        };
        (strip, start)
    })
}

/// There must be a strip.
pub(super) fn into_rows(
    strips: &[Strip],
    input: &Input,
    threads: usize,
    path: &Path,
) -> Result<Storage> {
    if input.sparse {
        sparse(strips, input.features, threads, path).map(Storage::Sparse)
    } else {
        dense(strips, input.features, threads, path).map(Storage::Dense)
    }
}

fn dense(strips: &[Strip], columns: usize, threads: usize, path: &Path) -> Result<Array> {
    let chunk_rows = strips[0].chunk_rows();
    let size = chunk_rows.iter().sum::<usize>().saturating_mul(columns);
    let mut values = zeros(size).map_err(|cause| Error::read(path, cause))?;
    let mut rest = &mut values[..];
    let chunks = (chunk_rows.iter()).map_while(|rows| rest.split_off_mut(..rows * columns));
    map(threads, chunks.enumerate(), |(chunk, values)| {
        for (band, values) in values.chunks_mut(BAND_ROWS * columns).enumerate() {
            for (strip, start) in with_starts(strips) {
                let rows = values.chunks_exact_mut(columns);
                strip.zip((chunk, band * BAND_ROWS), rows, |row, code, value| {
                    if code != NONE {
                        row[(start + code) as usize] = value;
                    }
                });
            }
        }
        Ok(())
    })?;
    Ok(Array {
        values: Values::F32(values.into()),
        columns,
    })
}

fn sparse(strips: &[Strip], columns: usize, threads: usize, path: &Path) -> Result<SparseRows> {
    let chunk_rows = strips[0].chunk_rows();
    let chunk_entries = map(threads, 0..chunk_rows.len(), |chunk| {
        Ok(strips.iter().map(|strip| strip.entries(chunk)).sum())
    })?;
    let [rows, entries]: [usize; 2] = [&chunk_rows, &chunk_entries].map(|each| each.iter().sum());
    // Untouched pages do not count as used, so the three cannot be checked one after the other.
    let (mut offsets, mut indices, mut values) = require_memory(8 * (rows + entries))
        .and_then(|()| Ok((zeros(rows + 1)?, zeros(entries)?, zeros(entries)?)))
        .map_err(|cause| Error::read(path, cause))?;

    let (mut rest, mut end) = ((&mut offsets[1..], &mut indices[..], &mut values[..]), 0);
    let chunks = (chunk_rows.iter().zip(&chunk_entries)).map_while(|(&rows, &entries)| {
        end += entries;
        Some(SparseChunk {
            start: end - entries,
            ends: rest.0.split_off_mut(..rows)?,
            indices: rest.1.split_off_mut(..entries)?,
            values: rest.2.split_off_mut(..entries)?,
        })
    });
    map(threads, chunks.enumerate(), |(chunk, rows)| {
        rows.fill(strips, chunk);
        Ok(())
    })?;
    Ok(SparseRows {
        offsets: offsets.into(),
        indices: indices.into(),
        values: values.into(),
        columns,
    })
}

/// The room for the sparse rows of one chunk.
struct SparseChunk<'a> {
    /// The entries before it.
    start: usize,
    ends: &'a mut [u64],
    indices: &'a mut [u32],
    values: &'a mut [f32],
}

impl SparseChunk<'_> {
    fn fill(self, strips: &[Strip], chunk: usize) {
        let width = strips.len();
        let is_full = self.indices.len() == self.ends.len() * width;
        let places = BAND_ROWS.min(self.ends.len()) * width;
        let (mut indices, mut values, mut filled) = (vec![0; places], vec![0.0; places], 0);
        for (band, ends) in self.ends.chunks_mut(BAND_ROWS).enumerate() {
            // At first each row has a place for each strip, with the index `NONE` if it is unused.
            for (place, (strip, start)) in with_starts(strips).enumerate() {
                let rows = (indices.chunks_exact_mut(width)).zip(values.chunks_exact_mut(width));
                strip.zip((chunk, band * BAND_ROWS), rows, |row, code, value| {
                    (row.0[place], row.1[place]) = (code.saturating_add(start), value);
                });
            }
            let mut kept = 0;
            for (row, end) in ends.iter_mut().enumerate() {
                if is_full {
                    kept += width;
                } else {
                    for place in row * width..(row + 1) * width {
                        (indices[kept], values[kept]) = (indices[place], values[place]);
                        kept += usize::from(indices[place] != NONE);
                    }
                }
                *end = (self.start + filled + kept) as u64;
            }
            self.indices[filled..][..kept].copy_from_slice(&indices[..kept]);
            self.values[filled..][..kept].copy_from_slice(&values[..kept]);
            filled += kept;
        }
    }
}
