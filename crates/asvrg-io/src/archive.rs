//! Zip archives, whose files can be read side by side.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use crate::error::{Error, Result, listed};
use crate::source::Source;

pub(crate) const SIGNATURE: &[u8] = b"PK\x03\x04";

pub(crate) struct Archive {
    pub path: PathBuf,
    bytes: Bytes,
    /// The file that `bytes` maps. What is read through a map stays in the process's memory.
    file: Option<Arc<Mutex<File>>>,
    directory: ZipArchive<Cursor<Bytes>>,
    names: Vec<String>,
}

impl Archive {
    pub(crate) fn new(mut source: Source, path: &Path) -> Result<Self> {
        let bytes = source.rest(path)?;
        let directory =
            ZipArchive::new(Cursor::new(bytes.clone())).map_err(|cause| damaged(path, cause))?;
        // macOS adds a folder of its own to every archive.
        let names = (directory.file_names().flatten().map(String::from))
            .filter(|name| !name.ends_with('/') && !name.starts_with("__MACOSX/"))
            .collect();
        Ok(Self {
            path: path.into(),
            bytes,
            file: source.into_file().ok().map(|file| Arc::new(file.into())),
            directory,
            names,
        })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.iter().any(|found| found == name)
    }

    /// Its only file.
    pub(crate) fn into_single(mut self) -> Result<Source> {
        let problem = match &self.names[..] {
            [only] => return self.open(&only.clone()),
            _ if self.has("[Content_Types].xml") || self.has("mimetype") => {
                "this is a spreadsheet or another document; save the table as CSV".to_owned()
            }
            names => format!(
                "this zip archive is not a sparse matrix of SciPy's, and holds {} files ({}); save each array or table to a file of its own",
                names.len(),
                listed(names)
            ),
        };
        Err(Error::content(&self.path, problem))
    }

    /// The `zip` crate's own readers borrow the archive, so only one could be open at a time.
    pub(crate) fn open(&mut self, name: &str) -> Result<Source> {
        let path = &self.path;
        // This also refuses a file that is encrypted, or compressed in another way.
        let file = (self.directory.by_name(name))
            .map_err(|cause| damaged(path, format_args!("{name}: {cause}")))?;
        let start = file
            .data_start()
            .unwrap_or(u64::MAX)
            .min(self.bytes.len() as u64);
        let rest: Box<dyn BufRead + Send> = match self.file.clone() {
            Some(whole) => Box::new(BufReader::with_capacity(1 << 16, Shared(whole, start))),
            None => Box::new(Cursor::new(self.bytes.slice(start as usize..))),
        };
        let stored = rest.take(file.compressed_size());
        let stream: Box<dyn Read + Send> = match file.compression() {
            CompressionMethod::Stored => Box::new(stored),
            _ => Box::new(DeflateDecoder::new(stored)),
        };
        Source::new(Checked(CrcReader::new(stream), file.crc32()))
            .map_err(|cause| Error::read(path, cause))
    }
}

/// A file that others read too, and this reader's own position in it.
struct Shared(Arc<Mutex<File>>, u64);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.1))?;
        file.read(buffer).inspect(|&read| self.1 += read as u64)
    }
}

/// A stream, and the checksum that it must have at its end.
struct Checked(CrcReader<Box<dyn Read + Send>>, u32);

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() && self.0.crc().sum() != self.1 => Err(io::Error::other(
                "the archive is damaged (a checksum does not match)",
            )),
            read => Ok(read),
        }
    }
}

pub(crate) fn damaged(path: &Path, evidence: impl std::fmt::Display) -> Error {
    let problem = format!("the archive is cut off or damaged ({evidence})");
    Error::content(path, problem)
}
