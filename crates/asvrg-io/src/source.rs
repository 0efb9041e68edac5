//! The bytes of a file or of standard input, decompressed whatever the file is called.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::limits::reserve;
use crate::mapping::map_file;

/// Enough for the longest signature that we recognise.
const SIGNATURE_BYTES: u64 = 10;

pub(crate) fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// A stream whose first bytes can be looked at before it is read.
pub(crate) struct Source {
    stream: io::Chain<Cursor<Vec<u8>>, Box<dyn Read + Send>>,
    /// The regular file that the stream is, unless it is a pipe or comes out of a decompressor.
    file: Option<File>,
    map: Option<Bytes>,
    position: usize,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || {
            if is_standard_input(path) {
                Self::new(io::stdin())
            } else {
                Self::of_file(File::open(path)?)
            }
        };
        open()
            .and_then(Self::decompressed)
            .map_err(|cause| Error::read(path, cause))
    }

    pub(crate) fn new(mut stream: impl Read + Send + 'static) -> io::Result<Self> {
        let mut signature = Vec::new();
        stream
            .by_ref()
            .take(SIGNATURE_BYTES)
            .read_to_end(&mut signature)?;
        Ok(Self {
            stream: Cursor::new(signature).chain(Box::new(stream)),
            file: None,
            map: None,
            position: 0,
        })
    }

    /// The bytes of a file as they stand, from where it has been read to.
    pub(crate) fn of_file(mut file: File) -> io::Result<Self> {
        let is_whole = file.metadata()?.is_file() && file.stream_position()? == 0;
        Ok(Self {
            file: is_whole.then(|| file.try_clone()).transpose()?,
            ..Self::new(file)?
        })
    }

    /// Whether [`Self::rest`] maps the stream, and so needs no memory.
    pub(crate) fn is_file(&self) -> bool {
        self.file.is_some()
    }

    pub(crate) fn into_file(mut self) -> std::result::Result<File, Box<Self>> {
        self.file.take().ok_or_else(|| self.into())
    }

    /// The first bytes of the stream.
    pub(crate) fn signature(&self) -> &[u8] {
        self.stream.get_ref().0.get_ref()
    }

    /// Every decoder goes on through joined streams, which parallel compressors write.
    fn decompressed(self) -> io::Result<Self> {
        match self.signature() {
            [0x1f, 0x8b, ..] => Self::new(flate2::read::MultiGzDecoder::new(self)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::new(zstd::Decoder::new(self)?)
            }
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => {
                Self::new(bzip2::read::MultiBzDecoder::new(self))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                Self::new(liblzma::read::XzDecoder::new_multi_decoder(self))
            }
            _ => Ok(self),
        }
    }

    /// Everything that has not been read yet.
    pub(crate) fn rest(&mut self, path: &Path) -> Result<Bytes> {
        let unreadable = |cause| Error::read(path, cause);
        if let (Some(file), None) = (&self.file, &self.map) {
            self.map = Some(map_file(file).map_err(unreadable)?);
        }
        match &self.map {
            Some(map) => Ok(map.slice(self.position.min(map.len())..)),
            None => read_all(self).map(Bytes::from).map_err(unreadable),
        }
    }
}

/// `read_to_end`, for as long as there is memory: a small file can decompress to any size.
pub(crate) fn read_all(mut stream: impl Read) -> io::Result<Vec<u8>> {
    const STEP: usize = 1 << 18;
    let mut bytes = Vec::new();
    loop {
        reserve(&mut bytes, STEP)?;
        if stream.by_ref().take(STEP as u64).read_to_end(&mut bytes)? < STEP {
            return Ok(bytes);
        }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.stream.read(buffer)).inspect(|read| self.position += read)
    }
}
