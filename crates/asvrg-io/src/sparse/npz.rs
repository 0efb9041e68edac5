//! The zip archives of NPY files that `scipy.sparse.save_npz` writes, in CSR, CSC or COO form.

use std::path::{Path, PathBuf};

use super::SparseRows;
use super::bands::{Bands, Entry, into_rows};
use crate::archive::{Archive, damaged};
use crate::array::{ArrayReader, npy};
use crate::error::{Error, Result};
use crate::limits::{MOST_FEATURES, reserve};

const BAD_OFFSETS: &str = "its offsets do not fit its shape and values";
const BAD_INDICES: &str = "its indices do not fit its shape and values";

pub(crate) fn is_sparse_matrix(archive: &Archive) -> bool {
    archive.has("format.npy")
}

pub(crate) struct NpzReader {
    path: PathBuf,
    rows: usize,
    columns: usize,
    entries: usize,
    rows_read: usize,
    values: Numbers,
    form: Form,
}

enum Form {
    Csr {
        offsets: Numbers,
        indices: Numbers,
    },
    /// Entries that have yet to be sorted into rows.
    Scattered {
        rows: Numbers,
        columns: Columns,
    },
    Sorted(Bands),
}

/// The column of each scattered entry.
enum Columns {
    Listed(Numbers),
    /// Where each column's entries start.
    Offsets(Vec<u64>),
}

impl NpzReader {
    pub(crate) fn new(mut archive: Archive) -> Result<Self> {
        let path = &archive.path.clone();
        let refuse = |problem: &str| Err(Error::content(path, problem));
        let mut shape = Numbers::open(&mut archive, "shape")?;
        let &[rows, columns] = &shape.whole::<usize>(shape.left)?[..] else {
            return refuse("expected a sparse matrix of two dimensions");
        };
        if rows == 0 || !(1..=MOST_FEATURES).contains(&columns) {
            return refuse(&format!(
                "expected rows of 1 to {MOST_FEATURES} features, found the shape ({rows}, {columns})"
            ));
        }
        // The name is the body of an array of one string, in bytes or in UTF-32.
        let mut format = archive.open("format.npy")?.rest(path)?.to_vec();
        format.retain(|&byte| byte != 0);

        let (values, has_coords) = (
            Numbers::open(&mut archive, "data")?,
            archive.has("coords.npy"),
        );
        let entries = values.left;
        let mut open = |name, length: usize, problem| match Numbers::open(&mut archive, name)? {
            numbers if numbers.left == length => Ok(numbers),
            _ => Err(damaged(path, problem)),
        };
        let form = match format.last_chunk() {
            Some(b"csr") => {
                let mut offsets = open("indptr", rows + 1, BAD_OFFSETS)?;
                require_offsets(&offsets.whole(1)?, 0..=0, path)?;
                let indices = open("indices", entries, BAD_INDICES)?;
                Form::Csr { offsets, indices }
            }
            Some(b"csc") => {
                let offsets = open("indptr", columns + 1, BAD_OFFSETS)?.whole(columns + 1)?;
                require_offsets(&offsets, 0..=entries, path)?;
                Form::Scattered {
                    rows: open("indices", entries, BAD_INDICES)?,
                    columns: Columns::Offsets(offsets),
                }
            }
            Some(b"coo") if has_coords => {
                let mut coords = || open("coords", entries.saturating_mul(2), BAD_INDICES);
                let (rows, mut columns) = (coords()?, coords()?);
                columns.take(entries, |_| Some(()))?;
                let columns = Columns::Listed(columns);
                Form::Scattered { rows, columns }
            }
            Some(b"coo") => Form::Scattered {
                rows: open("row", entries, BAD_INDICES)?,
                columns: Columns::Listed(open("col", entries, BAD_INDICES)?),
            },
            _ => {
                return refuse("expected a matrix in CSR, CSC or COO form; save it after .tocsr()");
            }
        };
        Ok(Self {
            path: path.into(),
            rows,
            columns,
            entries,
            rows_read: 0,
            values,
            form,
        })
    }

    /// The next rows, of about `most_bytes` where their form allows it. `None` at the end.
    pub(crate) fn read(&mut self, most_bytes: usize) -> Result<Option<SparseRows>> {
        let (path, left) = (&self.path.clone(), self.rows - self.rows_read);
        let unreadable = |cause| Error::read(path, cause);
        let row_bytes = (self.entries / self.rows + 1).saturating_mul(8);
        let matrix = match &mut self.form {
            _ if left == 0 => return Ok(None),
            Form::Csr { offsets, indices } => {
                let (rows, start) = (
                    left.min(most_bytes.div_ceil(row_bytes)),
                    self.entries - indices.left,
                );
                let mut offsets = [vec![start as u64], offsets.whole(rows)?].concat();
                let end = match rows < left {
                    true => self.entries.min(offsets[rows] as usize),
                    false => self.entries,
                };
                require_offsets(&offsets, start..=end, path)?;
                offsets
                    .iter_mut()
                    .for_each(|offset| *offset -= start as u64);
                let indices: Vec<u32> = indices.whole(end - start)?;
                if indices.iter().any(|&index| index as usize >= self.columns) {
                    return Err(damaged(path, BAD_INDICES));
                }
                SparseRows {
                    offsets: offsets.into(),
                    indices: indices.into(),
                    values: self.values.singles(end - start)?.into(),
                    columns: self.columns,
                }
            }
            Form::Sorted(bands) => bands.next_rows(self.columns).map_err(unreadable)?,
            Form::Scattered { .. } => match Bands::new(self.rows, self.entries, most_bytes) {
                None => {
                    let entries = self.next_entries(self.entries)?;
                    into_rows(&entries, self.rows, self.columns).map_err(unreadable)?
                }
                Some(bands) => {
                    let mut bands = bands.map_err(unreadable)?;
                    while self.values.left > 0 {
                        let entries = self.next_entries(self.values.left.min(Numbers::BATCH))?;
                        bands.add(&entries).map_err(unreadable)?;
                    }
                    self.form = Form::Sorted(bands);
                    return self.read(most_bytes);
                }
            },
        };
        self.rows_read += matrix.rows();
        Ok(Some(matrix))
    }

    /// The next `count` of the scattered entries.
    fn next_entries(&mut self, count: usize) -> Result<Vec<Entry>> {
        let (first, mut entries) = (self.entries - self.values.left, Vec::new());
        let Form::Scattered { rows, columns } = &mut self.form else {
            return Ok(entries);
        };
        while entries.len() < count {
            let (start, count) = (
                first + entries.len(),
                Numbers::BATCH.min(count - entries.len()),
            );
            let columns: Vec<u32> = match columns {
                Columns::Listed(columns) => columns.whole(count)?,
                Columns::Offsets(offsets) => {
                    let mut after = offsets.partition_point(|&offset| offset <= start as u64);
                    let column = |entry| {
                        after += offsets[after..]
                            .iter()
                            .take_while(|&&end| end <= entry)
                            .count();
                        after as u32 - 1
                    };
                    (start as u64..).take(count).map(column).collect()
                }
            };
            let (rows, values) = (rows.whole::<u32>(count)?, self.values.singles(count)?);
            let fits = |all: &[u32], size: usize| all.iter().all(|&index| (index as usize) < size);
            if !fits(&rows, self.rows) || !fits(&columns, self.columns) {
                return Err(damaged(&self.path, BAD_INDICES));
            }
            reserve(&mut entries, count).map_err(|cause| Error::read(&self.path, cause))?;
            entries.extend((0..count).map(|i| [rows[i], columns[i], values[i].to_bits()]));
        }
        Ok(entries)
    }
}

/// They must rise from one end of `span` to the other.
fn require_offsets(
    offsets: &[u64],
    span: std::ops::RangeInclusive<usize>,
    path: &Path,
) -> Result<()> {
    let ends = [offsets[0], offsets[offsets.len() - 1]];
    let fits = offsets.is_sorted() && ends == [*span.start() as u64, *span.end() as u64];
    fits.then_some(()).ok_or_else(|| damaged(path, BAD_OFFSETS))
}

/// One array of the archive.
struct Numbers {
    path: PathBuf,
    /// `None` if the array is empty.
    reader: Option<ArrayReader>,
    left: usize,
}

impl Numbers {
    /// So many are converted at a time, so that no wide copy of all is held.
    const BATCH: usize = 1 << 16;

    fn open(archive: &mut Archive, name: &str) -> Result<Self> {
        let name = format!("{name}.npy");
        let (path, mut file) = (archive.path.join(&name), archive.open(&name)?);
        let mut header = npy::read_header(&mut file, &path)?;
        let left = header.flatten();
        let reader = (left > 0).then(|| ArrayReader::new(file, header, &path));
        Ok(Self {
            reader: reader.transpose()?,
            path,
            left,
        })
    }

    /// The next `count`, which must be left.
    fn take<T>(&mut self, count: usize, convert: impl Fn(f64) -> Option<T>) -> Result<Vec<T>> {
        let (path, mut converted) = (&self.path, Vec::new());
        while let Some(reader) = &mut self.reader
            && let Some(batch) = reader.read(Self::BATCH.min(count - converted.len()))?
        {
            reserve(&mut converted, batch.rows()).map_err(|cause| Error::read(path, cause))?;
            for value in batch.values.into_f64() {
                let refuse = || Error::content(path, format!("{value:e} is out of range"));
                converted.push(convert(value).ok_or_else(refuse)?);
            }
        }
        self.left -= count;
        Ok(converted)
    }

    fn singles(&mut self, count: usize) -> Result<Vec<f32>> {
        self.take(count, |value| Some(value as f32).filter(|x| x.is_finite()))
    }

    fn whole<T: TryFrom<i64>>(&mut self, count: usize) -> Result<Vec<T>> {
        self.take(count, |value| T::try_from(value as i64).ok())
    }
}
