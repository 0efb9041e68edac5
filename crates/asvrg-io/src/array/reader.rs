//! The body of an array file, in batches of rows.

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::element::{Body, ElementType};
use super::{Array, Header, Values, refuse_element, with_vector};
use crate::error::{Error, Result};
use crate::limits::{MOST_FEATURES, zeros};
use crate::source::Source;

/// A smaller array is read at no cost to speak of, and is then safe from changes to its file.
const LEAST_MAPPED_BYTES: usize = 32 << 20;

pub(crate) struct ArrayReader {
    path: PathBuf,
    stream: Source,
    header: Header,
    columns: usize,
    rows_read: usize,
}

impl ArrayReader {
    /// `stream` stands just after the header.
    pub(crate) fn new(stream: Source, header: Header, path: &Path) -> Result<Self> {
        let shape = &header.shape;
        let count = shape
            .iter()
            .try_fold(1_usize, |count, &size| count.checked_mul(size));
        let problem = match count {
            _ if shape.is_empty() || shape.contains(&0) => {
                format!("expected rows of numbers, found an array of shape {shape:?}")
            }
            None => format!("the header is damaged: no array has the shape {shape:?}"),
            Some(count) if count / shape[0] > MOST_FEATURES => {
                format!("the shape {shape:?} is past the limit of {MOST_FEATURES} values in a row")
            }
            Some(count) => {
                return Ok(Self {
                    path: path.into(),
                    stream,
                    columns: count / shape[0],
                    header,
                    rows_read: 0,
                });
            }
        };
        Err(Error::content(path, problem))
    }

    /// Whether the file holds bytes in three or more dimensions.
    pub(crate) fn is_image(&self) -> bool {
        self.header.element == ElementType::U8 && self.header.shape.len() >= 3
    }

    /// The next rows, of about `most_values` in all. `None` at the end.
    pub(crate) fn read(&mut self, most_values: usize) -> Result<Option<Array>> {
        let (all, columns) = (self.header.shape[0], self.columns);
        let rows = (all - self.rows_read).min(most_values.div_ceil(columns));
        if rows == 0 {
            return Ok(None);
        }
        let Header {
            element,
            byte_order,
            column_major,
            ..
        } = self.header;
        let is_large = (all * columns).saturating_mul(element.bytes()) >= LEAST_MAPPED_BYTES;
        let values = match element.in_place(byte_order) {
            _ if column_major && rows < all && self.stream.is_file() => self.read_band(rows)?,
            // In Fortran order every row is spread over the whole stream.
            _ if column_major => {
                let values = self.read_stream(all)?;
                self.in_row_order(values)?
            }
            Some(in_place) if rows == all && is_large && self.stream.is_file() => {
                in_place(self.mapped_body()?)
            }
            _ => self.read_stream(rows)?,
        };
        // A fit would notice too, but could not name the file, and never sees a test file.
        if let Some(index) = values.first_not_finite() {
            let value = values.get(index);
            let problem = format!("{value} is not a finite number; correct it or remove the row");
            let row = self.rows_read + index / columns;
            return Err(refuse_element(&self.path, row, index % columns, problem));
        }
        self.rows_read += values.len() / columns;
        Ok(Some(Array { values, columns }))
    }

    fn read_stream(&mut self, rows: usize) -> Result<Values> {
        let unreadable = |cause| Error::read(&self.path, cause);
        let body = Body {
            stream: &mut self.stream,
            byte_order: self.header.byte_order,
            count: rows * self.columns,
        };
        let values = body.read(self.header.element).map_err(unreadable)?;
        if values.len() < rows * self.columns {
            return Err(self.cut_off(self.rows_read * self.columns + values.len()));
        }
        if self.rows_read + rows == self.header.shape[0] {
            // Reading to the end also makes a decompressor verify its checksum.
            let surplus = io::copy(&mut self.stream, &mut io::sink()).map_err(unreadable)?;
            self.require_no_surplus(surplus)?;
        }
        Ok(values)
    }

    fn mapped_body(&mut self) -> Result<Bytes> {
        let body = self.stream.rest(&self.path)?;
        let (size, count) = (self.header.element.bytes(), self.count());
        if body.len() / size < count {
            return Err(self.cut_off(body.len() / size));
        }
        self.require_no_surplus((body.len() - size * count) as u64)?;
        Ok(body)
    }

    /// The next `rows` of a file in Fortran order.
    fn read_band(&mut self, rows: usize) -> Result<Values> {
        let (body, size) = (self.mapped_body()?, self.header.element.bytes());
        let columns = body.chunks(size * self.header.shape[0]);
        let band: Vec<&[u8]> = columns
            .map(|column| &column[size * self.rows_read..][..size * rows])
            .collect();
        let body = Body {
            stream: &band.concat()[..],
            byte_order: self.header.byte_order,
            count: rows * self.columns,
        };
        let values = body.read(self.header.element);
        self.in_row_order(values.map_err(|cause| Error::read(&self.path, cause))?)
    }

    fn in_row_order(&self, mut values: Values) -> Result<Values> {
        let shape = [&[values.len() / self.columns], &self.header.shape[1..]].concat();
        with_vector!(&mut values, vector => {
            let reordered = to_row_major(vector, &shape);
            *vector = reordered.map_err(|cause| Error::read(&self.path, cause))?.into();
        });
        Ok(values)
    }

    fn count(&self) -> usize {
        self.header.shape[0] * self.columns
    }

    fn promise(&self) -> String {
        let (count, shape) = (self.count(), &self.header.shape);
        format!("its header promises {count} values (shape {shape:?})")
    }

    fn cut_off(&self, found: usize) -> Error {
        let problem = format!(
            "the file is cut off: {}, but it holds {found}",
            self.promise()
        );
        Error::content(&self.path, problem)
    }

    fn require_no_surplus(&self, bytes: u64) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let promise = self.promise();
        let problem =
            format!("{promise}, but {bytes} more bytes follow them; save one array to a file");
        Err(Error::content(&self.path, problem))
    }
}

/// Reorders an array whose first index varies fastest into one whose last does.
fn to_row_major<T: Copy + Default>(values: &[T], shape: &[usize]) -> io::Result<Vec<T>> {
    /// Rows moved together, so that each cache line read is used in full.
    const BAND: usize = 64;

    // Where each flattened column starts in `values`.
    let mut starts = vec![0];
    let mut stride = shape[0];
    for &size in &shape[1..] {
        starts = starts
            .iter()
            .flat_map(|start| (0..size).map(move |i| start + i * stride))
            .collect();
        stride *= size;
    }
    let columns = starts.len();
    let mut reordered = zeros(values.len())?;
    for (band, rows) in reordered.chunks_mut(BAND * columns).enumerate() {
        for (column, start) in starts.iter().enumerate() {
            for (row, &value) in rows
                .chunks_exact_mut(columns)
                .zip(&values[start + band * BAND..])
            {
                row[column] = value;
            }
        }
    }
    Ok(reordered)
}
