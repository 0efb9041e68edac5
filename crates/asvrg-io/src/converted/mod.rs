//! The file that `convert` writes: encoded rows that are used where they lie.
//! `docs/large-data.md` is the specification.

mod agreement;
mod writer;

use std::collections::BTreeMap;
use std::path::Path;

use bytemuck::Pod;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::array::{Array, Values};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::examples::{Examples, Features, Storage, TargetValues};
use crate::schema::{Schema, Task};
use crate::sparse::SparseRows;
use crate::threads::map;
pub(crate) use writer::Writer;

pub(crate) const SIGNATURE: &[u8; 8] = b"\x93ASVRG\r\n";
/// The newest version that we read, and the one that we write.
const VERSION: u64 = 1;

/// Comes after the arrays, as their sizes are known only then.
#[derive(Serialize, Deserialize)]
struct Footer<S> {
    written_by: String,
    #[serde(flatten)]
    schema: S,
    rows: usize,
    /// Rows left out because the schema lacks their class.
    unseen: usize,
    arrays: BTreeMap<String, Place>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    dtype: String,
    /// In bytes, from the start of the file.
    offset: usize,
    /// In numbers.
    length: usize,
}

/// A type of number, and what NumPy calls it.
trait Element: Pod {
    const DTYPE: &str;
}

macro_rules! elements {
    ($($type:ty = $dtype:literal),+) => {$(
        impl Element for $type {
            const DTYPE: &str = match cfg!(target_endian = "little") {
                true => concat!("<", $dtype),
                false => concat!(">", $dtype),
            };
        }
    )+};
}
elements!(u8 = "u1", u32 = "u4", u64 = "u8", f32 = "f4", f64 = "f8");

/// A converted file that has passed its checks.
pub(crate) struct Converted {
    pub schema: Schema,
    pub examples: Examples,
}

impl Converted {
    pub(crate) fn open(bytes: Bytes, path: &Path, threads: usize) -> Result<Self> {
        let damaged = |evidence: &str| {
            let problem = format!(
                "the converted file is cut off or damaged ({evidence}); copy or convert it again"
            );
            Error::content(path, problem)
        };
        // The version comes first: a newer one may have changed anything else.
        let version = bytes.get(SIGNATURE.len()..).and_then(<[u8]>::first_chunk);
        if let Some(version) = version.map(|&bytes| u64::from_le_bytes(bytes))
            && version > VERSION
        {
            let problem = format!(
                "the converted file has format version {version}, and this program reads up to \
                 version {VERSION}; upgrade asvrg, or convert the data again"
            );
            return Err(Error::content(path, problem));
        }
        let (json, checksum) = trailer(&bytes).ok_or_else(|| damaged("its end is missing"))?;
        if crc32(&bytes[..bytes.len() - 4], threads)? != checksum {
            return Err(damaged("its checksum does not match"));
        }
        let footer: Footer<Schema> =
            serde_json::from_slice(json).map_err(|cause| damaged(&cause.to_string()))?;
        let examples = footer.examples(&bytes, path);
        Ok(Self {
            examples: examples.ok_or_else(|| damaged("its description does not fit its arrays"))?,
            schema: footer.schema,
        })
    }
}

/// The footer, and the checksum that the file claims.
fn trailer(bytes: &[u8]) -> Option<(&[u8], u32)> {
    let (rest, &checksum) = bytes.split_last_chunk()?;
    let (rest, &length) = rest.split_last_chunk()?;
    let start = (rest.len()).checked_sub(u64::from_le_bytes(length).try_into().ok()?)?;
    Some((&rest[start..], u32::from_le_bytes(checksum))).filter(|(json, _)| json.ends_with(b"}"))
}

fn crc32(bytes: &[u8], threads: usize) -> Result<u32> {
    const STRETCH: usize = 16 << 20;
    let parts = map(threads, bytes.chunks(STRETCH), |stretch| {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(stretch);
        Ok(hasher)
    })?;
    let mut whole = crc32fast::Hasher::new();
    parts.iter().for_each(|part| whole.combine(part));
    Ok(whole.finalize())
}

impl Footer<Schema> {
    /// What the arrays hold is checked by the library, before any use.
    fn examples(&self, bytes: &Bytes, path: &Path) -> Option<Examples> {
        let (Schema { input, target }, rows) = (&self.schema, self.rows);
        let is_classification = target.task == Task::Classification;
        let target_is_sound = match target.names.len() {
            1 => is_classification != target.classes.is_empty(),
            names => names > 1 && !is_classification && target.classes.is_empty(),
        };
        if rows == 0 || !input.is_consistent() || !target_is_sound {
            return None;
        }
        let storage = if let Some(Place { length, .. }) = self.arrays.get("indices") {
            Storage::Sparse(SparseRows {
                offsets: self.array(bytes, "offsets", rows.checked_add(1)?)?,
                indices: self.array(bytes, "indices", *length)?,
                values: self.array(bytes, "values", *length)?,
                columns: input.features,
            })
        } else {
            let length = rows.checked_mul(input.features)?;
            Storage::Dense(Array {
                values: (self.array(bytes, "values", length).map(Values::U8))
                    .or_else(|| self.array(bytes, "values", length).map(Values::F32))
                    .or_else(|| self.array(bytes, "values", length).map(Values::F64))?,
                columns: input.features,
            })
        };
        let length = rows.checked_mul(target.names.len())?;
        Some(Examples {
            features: Features::converted(path, storage, input.scale),
            targets: match is_classification {
                true => TargetValues::Classes(self.array(bytes, "targets", length)?),
                false => TargetValues::Numbers(self.array(bytes, "targets", length)?),
            },
            weights: match self.arrays.contains_key("weights") {
                true => Some(self.array(bytes, "weights", rows)?),
                false => None,
            },
            unseen: rows.checked_add(self.unseen).map(|_| self.unseen)?,
            notes: Vec::new(),
        })
    }

    fn array<T: Element>(&self, bytes: &Bytes, name: &str, length: usize) -> Option<Buffer<T>> {
        let place = self.arrays.get(name)?;
        let end = (length.checked_mul(size_of::<T>())?).checked_add(place.offset)?;
        let fits = place.dtype == T::DTYPE && place.length == length && end <= bytes.len();
        fits.then(|| Buffer::of_bytes(bytes.slice(place.offset..end)))
    }
}
