//! Parquet, some rows at a time. Values become the text that a CSV export would hold; floats
//! keep every digit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::number::Marks;
use super::{Cells, Chunk, Table};
use crate::error::{Error, Result};
use crate::limits::require_memory;
use crate::options::{DecimalMark, ReadOptions};
use crate::threads::map;

const CHUNK_ROWS: usize = 1 << 14;
/// Keeps the text of a chunk's column under 4 GiB.
const MOST_CELL_BYTES: usize = u32::MAX as usize / CHUNK_ROWS;

type Parquet<T> = std::result::Result<T, ParquetError>;

pub(crate) struct ParquetReader {
    file: SerializedFileReader<bytes::Bytes>,
    /// The columns, with no rows.
    empty: Table,
    /// For each column that is not nested, its number among the file's leaf columns.
    leaves: Vec<Option<usize>>,
    groups_opened: usize,
    /// The columns of the latest row group, and the rows that are left in it.
    group: Vec<Option<(ColumnReader, Column)>>,
    rows_left: usize,
    rows_read: usize,
}

impl ParquetReader {
    pub(crate) fn new(bytes: bytes::Bytes, path: &Path, options: &ReadOptions) -> Result<Self> {
        let file = guarded(path, || SerializedFileReader::new(bytes))?;
        let schema = file.metadata().file_metadata().schema_descr();
        let fields = schema.root_schema().get_fields();
        let names: Vec<&str> = fields.iter().map(|field| field.name().trim()).collect();
        let mut leaves = vec![None; fields.len()];
        for (leaf, column) in schema.columns().iter().enumerate() {
            if column.path().parts().len() == 1 && column.max_rep_level() == 0 {
                leaves[schema.get_column_root_idx(leaf)] = Some(leaf);
            }
        }
        if leaves.iter().all(Option::is_none) {
            return Err(Error::content(
                path,
                "the file has no plain columns, only lists or records",
            ));
        }
        let mut empty = Table::new(path, names.len(), Some(&names), "row")?;
        empty.nested = (0..leaves.len())
            .filter(|&column| leaves[column].is_none())
            .collect();
        empty.marks = match options.decimal_mark {
            None => Marks::Unknown,
            // That can be true of its strings, but not of its floats.
            Some(DecimalMark::Comma) => Marks::CommaSeen,
            Some(mark) => Marks::Given(mark),
        };
        Ok(Self {
            file,
            empty,
            leaves,
            groups_opened: 0,
            group: Vec::new(),
            rows_left: 0,
            rows_read: 0,
        })
    }

    /// The rows of about `most_bytes` of text. `None` at the end.
    pub(crate) fn read(&mut self, most_bytes: usize, threads: usize) -> Result<Option<Table>> {
        const BYTES_PER_CELL: usize = 16;
        let (mut table, path) = (self.empty.clone(), self.empty.path().to_owned());
        let row_bytes = BYTES_PER_CELL * self.leaves.len();
        let most_rows = most_bytes.div_ceil(row_bytes);
        while table.rows() < most_rows {
            if self.rows_left == 0 && !guarded(&path, || self.open_group())? {
                break;
            }
            let rows = self.rows_left.min(most_rows - table.rows());
            // Encodings can pack any number of rows into a few bytes.
            require_memory(rows.saturating_mul(row_bytes))
                .map_err(|cause| Error::read(&path, cause))?;
            let mut columns = map(threads, self.group.iter_mut(), |column| {
                guarded(&path, || read_column(column.as_mut(), rows)).map(Vec::into_iter)
            })?;
            for size in chunk_sizes(rows) {
                let mut chunk = Chunk::new(0);
                chunk
                    .columns
                    .extend(columns.iter_mut().filter_map(Iterator::next));
                chunk.places.extend(0..size as u32);
                table.push(chunk, self.rows_read + 1)?;
                self.rows_read += size;
            }
            self.rows_left -= rows;
        }
        Ok((table.rows() > 0).then_some(table))
    }

    /// Whether there was another row group.
    fn open_group(&mut self) -> Parquet<bool> {
        if self.groups_opened == self.file.num_row_groups() {
            return Ok(false);
        }
        let group = self.file.get_row_group(self.groups_opened)?;
        let open = |leaf: usize| {
            let descriptor = group.metadata().column(leaf).column_descr();
            let column = Column {
                meaning: Meaning::of(descriptor),
                present: descriptor.max_def_level(),
            };
            Ok((group.get_column_reader(leaf)?, column))
        };
        let columns = self.leaves.iter().map(|leaf| leaf.map(open).transpose());
        self.group = columns.collect::<Parquet<_>>()?;
        self.rows_left = usize::try_from(group.metadata().num_rows()).unwrap_or(usize::MAX);
        self.groups_opened += 1;
        Ok(true)
    }
}

/// The next `rows` of a column, in chunks. Those of a nested one are empty.
fn read_column(column: Option<&mut (ColumnReader, Column)>, rows: usize) -> Parquet<Vec<Cells>> {
    let Some((reader, source)) = column else {
        let blank = |size| std::iter::repeat_n("", size).collect();
        return Ok(chunk_sizes(rows).map(blank).collect());
    };
    let meaning = source.meaning;
    match reader {
        ColumnReader::BoolColumnReader(reader) => source.spell(reader, rows, |&value, cells| {
            cells.push(if value { "true" } else { "false" })
        }),
        ColumnReader::Int32ColumnReader(reader) => source.spell(reader, rows, |&value, cells| {
            let value = if meaning == Meaning::Unsigned {
                (value as u32).into()
            } else {
                value.into()
            };
            cells.push(&meaning.integer(value));
        }),
        ColumnReader::Int64ColumnReader(reader) => source.spell(reader, rows, |&value, cells| {
            let value = if meaning == Meaning::Unsigned {
                (value as u64).into()
            } else {
                value.into()
            };
            cells.push(&meaning.integer(value));
        }),
        ColumnReader::Int96ColumnReader(reader) => source.spell(reader, rows, |value, cells| {
            cells.push(&Meaning::Instant { nanoseconds: 1000 }.integer(value.to_micros().into()));
        }),
        ColumnReader::FloatColumnReader(reader) => {
            source.spell(reader, rows, |&value, cells| float(value, cells))
        }
        ColumnReader::DoubleColumnReader(reader) => {
            source.spell(reader, rows, |&value, cells| float(value, cells))
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            source.spell(reader, rows, |value, cells| {
                meaning.bytes(value.data(), cells)
            })
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            source.spell(reader, rows, |value, cells| {
                meaning.bytes(value.data(), cells)
            })
        }
    }
}

fn chunk_sizes(rows: usize) -> impl Iterator<Item = usize> {
    (0..rows)
        .step_by(CHUNK_ROWS)
        .map(move |top| CHUNK_ROWS.min(rows - top))
}

/// The `parquet` crate answers some damage with a panic.
fn guarded<T>(path: &Path, read: impl FnOnce() -> Parquet<T>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "its decoder failed".to_owned(),
    };
    let problem = format!(
        "cannot read this Parquet file ({cause}); it may be cut off, damaged, or compressed with \
         other than Snappy, zstd, gzip or LZ4"
    );
    Err(Error::content(path, problem))
}

/// One column of a row group.
struct Column {
    meaning: Meaning,
    /// The definition level of a value that is not null.
    present: i16,
}

impl Column {
    fn spell<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        spell: impl Fn(&T::T, &mut Cells),
    ) -> Parquet<Vec<Cells>> {
        let read = |size| {
            let (mut levels, mut values) = (Vec::new(), Vec::new());
            let (found, ..) = reader.read_records(size, Some(&mut levels), None, &mut values)?;
            if found != size {
                return Err(ParquetError::EOF(
                    "a column is shorter than the others".into(),
                ));
            }
            let (mut cells, mut values) = (Cells::default(), values.iter());
            for row in 0..size {
                let is_present = levels.get(row).is_none_or(|&level| level == self.present);
                match is_present.then(|| values.next()).flatten() {
                    Some(value) => spell(value, &mut cells),
                    None => cells.push(""),
                }
            }
            require_memory(cells.text().len())?;
            Ok(cells)
        };
        chunk_sizes(rows).map(read).collect()
    }
}

/// What the integers or bytes of a column stand for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Unsigned,
    Half,
    Decimal {
        scale: i32,
    },
    /// Steps since 1970, or since midnight.
    Instant {
        nanoseconds: i128,
    },
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as Old;
        let unit = match column.logical_type_ref() {
            Some(LogicalType::Float16) => return Self::Half,
            Some(LogicalType::Timestamp(timestamp)) => Some(&timestamp.unit),
            Some(LogicalType::Time(time)) => Some(&time.unit),
            _ => None,
        };
        // The crate derives the older annotation from the newer, which alone has nanoseconds.
        let nanoseconds = match (unit, column.converted_type()) {
            (Some(TimeUnit::NANOS), _) => 1,
            (Some(TimeUnit::MICROS), _) | (_, Old::TIMESTAMP_MICROS | Old::TIME_MICROS) => 1000,
            (Some(TimeUnit::MILLIS), _) | (_, Old::TIMESTAMP_MILLIS | Old::TIME_MILLIS) => {
                1_000_000
            }
            (_, Old::DATE) => 86_400_000_000_000,
            (_, Old::DECIMAL) => {
                return Self::Decimal {
                    scale: column.type_scale(),
                };
            }
            (_, Old::UINT_32 | Old::UINT_64) => return Self::Unsigned,
            _ => return Self::Plain,
        };
        Self::Instant { nanoseconds }
    }

    fn integer(self, value: i128) -> String {
        match self {
            Self::Decimal {
                scale: scale @ 1..=76,
            } => {
                let digits = format!(
                    "{:0width$}",
                    value.unsigned_abs(),
                    width = scale as usize + 1
                );
                let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
                format!("{}{whole}.{fraction}", if value < 0 { "-" } else { "" })
            }
            Self::Instant { nanoseconds } => {
                let micros = i64::try_from(value.saturating_mul(nanoseconds).div_euclid(1000)).ok();
                match micros
                    .and_then(DateTime::from_timestamp_micros)
                    .map(|instant| instant.naive_utc())
                {
                    Some(day) if nanoseconds > 1_000_000 => day.date().to_string(),
                    Some(instant) => instant.to_string(),
                    None => format!("{value} (out of range)"),
                }
            }
            _ => value.to_string(),
        }
    }

    fn bytes(self, bytes: &[u8], cells: &mut Cells) {
        match (self, bytes) {
            (Self::Half, &[low, high]) => {
                float(half::f16::from_le_bytes([low, high]).to_f32(), cells)
            }
            // Big-endian two's complement.
            (Self::Decimal { .. }, &[first, ref rest @ ..]) => {
                let value = rest
                    .iter()
                    .try_fold(i128::from(first as i8), |value, &byte| {
                        value.checked_mul(256).map(|value| value | i128::from(byte))
                    });
                cells.push(&value.map_or_else(
                    || "a decimal of over 38 digits".to_owned(),
                    |value| self.integer(value),
                ));
            }
            _ => match str::from_utf8(bytes) {
                Ok(text) if text.len() <= MOST_CELL_BYTES => cells.push(text.trim()),
                Err(_) if 4 * bytes.len() <= MOST_CELL_BYTES => {
                    cells.push(&bytes.escape_ascii().to_string())
                }
                // A document or an image can be a category at most, and this tells them apart.
                _ => cells.push(&format!(
                    "{} bytes, CRC {:08x}",
                    bytes.len(),
                    crc32fast::hash(bytes)
                )),
            },
        }
    }
}

/// NaN is how pandas marks a gap.
fn float<F: zmij::Float>(value: F, cells: &mut Cells) {
    match zmij::Buffer::new().format(value) {
        "NaN" => cells.push(""),
        text => cells.push(text),
    }
}
