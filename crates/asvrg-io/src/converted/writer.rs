//! Writes a converted file from batches of rows.
//!
//! The values go straight to the file. The other arrays wait in files of their own, and follow.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Seek, Write};

use flate2::CrcWriter;

use super::{Element, Footer, Place, SIGNATURE, VERSION};
use crate::array::{Array, Values};
use crate::examples::{Storage, TargetValues};
use crate::output::Output;
use crate::schema::Schema;

/// Each array starts on a cache line.
const ALIGNMENT: usize = 64;

pub(crate) struct Writer<'a> {
    output: &'a Output,
    out: CrcWriter<&'a mut dyn Write>,
    /// The bytes of the file so far.
    position: usize,
    arrays: BTreeMap<String, Place>,
    waiting: BTreeMap<&'static str, File>,
    rows: usize,
}

impl<'a> Writer<'a> {
    /// `out` fills `output`.
    pub(crate) fn new(output: &'a Output, out: &'a mut dyn Write) -> io::Result<Self> {
        let mut writer = Self {
            output,
            out: CrcWriter::new(out),
            position: 0,
            arrays: BTreeMap::new(),
            waiting: BTreeMap::new(),
            rows: 0,
        };
        writer.write(&[*SIGNATURE, VERSION.to_le_bytes()].concat())?;
        writer.align()?;
        Ok(writer)
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn add_rows(&mut self, storage: &Storage) -> io::Result<()> {
        match storage {
            Storage::Dense(array @ Array { values, .. }) => {
                self.rows += array.rows();
                match values {
                    Values::U8(values) => self.add("values", values),
                    Values::F32(values) => self.add("values", values),
                    Values::F64(values) => self.add("values", values),
                }
            }
            Storage::Sparse(rows) => {
                self.rows += rows.rows();
                let before = self.arrays.get("values").map(|place| place.length as u64);
                // Only the first batch gives the offset 0.
                let ends = rows.offsets[usize::from(before.is_some())..].iter();
                let ends: Vec<u64> = ends.map(|end| before.unwrap_or(0) + end).collect();
                self.add("offsets", &ends)?;
                self.add("indices", &rows.indices)?;
                self.add("values", &rows.values)
            }
        }
    }

    pub(crate) fn add_targets(&mut self, targets: &TargetValues) -> io::Result<()> {
        match targets {
            TargetValues::Classes(classes) => self.add("targets", classes),
            TargetValues::Numbers(numbers) => self.add("targets", numbers),
        }
    }

    pub(crate) fn add_weights(&mut self, weights: &[f64]) -> io::Result<()> {
        self.add("weights", weights)
    }

    fn add<T: Element>(&mut self, name: &'static str, numbers: &[T]) -> io::Result<()> {
        if !self.arrays.contains_key(name) && name != "values" {
            self.waiting.insert(name, self.output.scratch_file()?);
        }
        let place = self.arrays.entry(name.into()).or_insert(Place {
            dtype: T::DTYPE.into(),
            offset: ALIGNMENT,
            length: 0,
        });
        place.length += numbers.len();
        match self.waiting.get_mut(name) {
            Some(file) => file.write_all(bytemuck::cast_slice(numbers)),
            None => self.write(bytemuck::cast_slice(numbers)),
        }
    }

    pub(crate) fn finish(mut self, schema: &Schema, unseen: usize) -> io::Result<()> {
        const COPY_BYTES: usize = 1 << 20;
        for (name, mut file) in std::mem::take(&mut self.waiting) {
            self.align()?;
            (self.arrays.entry(name.into())).and_modify(|place| place.offset = self.position);
            file.rewind()?;
            let mut file = BufReader::with_capacity(COPY_BYTES, file);
            self.position += io::copy(&mut file, &mut self.out)? as usize;
        }
        let footer = serde_json::to_vec(&Footer {
            written_by: concat!("asvrg ", env!("CARGO_PKG_VERSION")).into(),
            schema,
            rows: self.rows,
            unseen,
            arrays: std::mem::take(&mut self.arrays),
        })?;
        self.write(&footer)?;
        self.write(&(footer.len() as u64).to_le_bytes())?;
        self.write(&self.out.crc().sum().to_le_bytes())
    }

    fn align(&mut self) -> io::Result<()> {
        self.write(&[0; ALIGNMENT][..self.position.next_multiple_of(ALIGNMENT) - self.position])
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len();
        self.out.write_all(bytes)
    }
}
