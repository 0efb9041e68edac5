//! The layer that every kind of model, and a checkpoint, shares: safetensors, one versioned JSON
//! metadata key, and a checksum.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::mapping::prefer_huge_pages;

/// The newest version that we read. A file is written in the oldest one that can hold it.
const VERSION: u64 = 2;
const METADATA_KEY: &str = "asvrg";

/// Leaves room for the rest of a header, which safetensors limits to 100 MB.
pub(crate) const MOST_SCHEMA_BYTES: usize = 95_000_000;

/// The CRC-32 of all the bytes before it. As a tensor it can cover the header too, and safetensors
/// stores the narrowest type last and then sorts by name, which makes it the end of the file.
const CHECKSUM_TENSOR: &str = "~crc32";

/// A number type that tensors are stored in.
pub(crate) trait Element: Copy {
    const DTYPE: Dtype;
    fn to_bytes(values: &[Self]) -> Vec<u8>;
    fn from_bytes(bytes: &[u8]) -> Vec<Self>;
}

fn converted<A, B>(values: &[A], convert: impl Fn(&A) -> B) -> Vec<B> {
    let mut all = Vec::with_capacity(values.len());
    prefer_huge_pages(all.spare_capacity_mut());
    all.extend(values.iter().map(convert));
    all
}

macro_rules! impl_element {
    ($type:ty, $dtype:ident) => {
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
            fn to_bytes(values: &[Self]) -> Vec<u8> {
                converted(values, |value| value.to_le_bytes()).into_flattened()
            }
            fn from_bytes(bytes: &[u8]) -> Vec<Self> {
                converted(bytes.as_chunks().0, |&chunk| Self::from_le_bytes(chunk))
            }
        }
    };
}
impl_element!(u8, U8);
impl_element!(f32, F32);
impl_element!(f64, F64);

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u64,
    written_by: String,
    #[serde(flatten)]
    contents: T,
}

/// Tensors on their way into a file.
#[derive(Default)]
pub(crate) struct Writer {
    tensors: Vec<(String, Dtype, Vec<usize>, Vec<u8>)>,
}

impl Writer {
    pub(crate) fn add<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) {
        self.tensors
            .push((name.into(), T::DTYPE, shape.into(), T::to_bytes(values)));
    }

    pub(crate) fn finish(
        mut self,
        version: u64,
        contents: impl Serialize,
    ) -> std::io::Result<Vec<u8>> {
        let written_by = concat!("asvrg ", env!("CARGO_PKG_VERSION")).into();
        let json = serde_json::to_string(&Envelope {
            version,
            written_by,
            contents,
        })?;
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), json)]);

        self.tensors
            .push((CHECKSUM_TENSOR.into(), Dtype::U8, vec![4], vec![0; 4]));
        let views = self.tensors.iter().map(|(name, dtype, shape, bytes)| {
            Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?))
        });
        let mut bytes = views
            .collect::<Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, Some(metadata)))
            .map_err(std::io::Error::other)?;
        bytes.truncate(bytes.len() - 4);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }
}

/// The tensors of a file that has passed its checks.
pub(crate) struct Reader<'a>(SafeTensors<'a>);

impl<'a> Reader<'a> {
    pub(crate) fn open<T: DeserializeOwned>(bytes: &'a [u8]) -> Result<(Self, T), String> {
        let unreadable =
            |cause| format!("this is not a model file, or it is cut off or damaged ({cause})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let json = header
            .metadata()
            .as_ref()
            .and_then(|keys| keys.get(METADATA_KEY));
        let json = json.ok_or("this safetensors file is not an asvrg model, or it is damaged")?;

        // The version comes first: a newer one may have changed anything else.
        let Envelope {
            version,
            written_by,
            contents,
        } = serde_json::from_str::<Envelope<serde_json::Value>>(json).map_err(damaged)?;
        if version > VERSION {
            return Err(format!(
                "the model has format version {version}, written by {written_by:?}, and this \
                 program reads up to version {VERSION}; upgrade asvrg"
            ));
        }
        match bytes.split_last_chunk() {
            Some((body, &checksum)) if crc32fast::hash(body) == u32::from_le_bytes(checksum) => {}
            _ => return Err(damaged("its checksum does not match")),
        }
        let is_checkpoint = contents.get("checkpoint").is_some();
        let contents = serde_json::from_value(contents).map_err(|cause| {
            if is_checkpoint {
                return "this is a checkpoint, not a model; finish its fit with asvrg train and \
                        --resume"
                    .into();
            }
            format!("cannot use this model, written by {written_by:?} ({cause}); upgrade asvrg")
        })?;
        Ok((
            Self(SafeTensors::deserialize(bytes).map_err(unreadable)?),
            contents,
        ))
    }

    /// The shape and values of a tensor that has `RANK` dimensions.
    pub(crate) fn get<T: Element, const RANK: usize>(
        &self,
        name: &str,
    ) -> Result<([usize; RANK], Vec<T>), String> {
        let tensor = self.0.tensor(name).map_err(damaged)?;
        match tensor.shape().try_into() {
            Ok(shape) if tensor.dtype() == T::DTYPE => Ok((shape, T::from_bytes(tensor.data()))),
            _ => Err(damaged(format!(
                "{name} should be {} in {RANK} dimensions",
                T::DTYPE
            ))),
        }
    }
}

pub(crate) fn damaged(evidence: impl std::fmt::Display) -> String {
    format!("the model file is damaged ({evidence}); copy it again or retrain")
}
