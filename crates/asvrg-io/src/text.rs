//! A text file as UTF-8 blocks of whole lines, which threads can parse side by side.

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memrchr};

use crate::error::{Error, Result, quoted};
use crate::limits::{MOST_LINE_BYTES, reserve_exact};
use crate::source::Source;

/// Small enough to stay in cache between being read and being parsed.
const BLOCK_BYTES: usize = 1 << 18;

/// The blocks of a file. There are none after an error.
pub(crate) struct Blocks {
    path: PathBuf,
    /// `None` at the end.
    stream: Option<Box<dyn Read + Send>>,
    /// Unknown for as long as the text is ASCII.
    encoding: Option<&'static Encoding>,
    /// The start of a line that the last read cut.
    rest: Vec<u8>,
    returned: Option<String>,
    /// About how long the next blocks are.
    pub size: usize,
}

impl Blocks {
    pub(crate) fn new(source: Source, label: Option<&str>, path: &Path) -> Result<Self> {
        let look_up = |label: &str| {
            Encoding::for_label(label.as_bytes()).ok_or_else(|| {
                let label = quoted(label);
                let problem = format!("{label} is not a known encoding; try utf-8 or windows-1252");
                Error::content(path, problem)
            })
        };
        let given = label.map(look_up).transpose()?;
        // UTF-16 cannot be cut into lines as it stands, so it is transcoded on the way in.
        let transcoded = given.filter(|encoding| !encoding.is_ascii_compatible());
        let stream = DecodeReaderBytesBuilder::new()
            .encoding(transcoded)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source);
        Ok(Self {
            path: path.into(),
            stream: Some(Box::new(stream)),
            encoding: transcoded.map(|_| UTF_8).or(given),
            rest: Vec::new(),
            returned: None,
            size: BLOCK_BYTES,
        })
    }

    /// Makes `block` the next one.
    pub(crate) fn put_back(&mut self, block: String) {
        self.returned = Some(block);
    }

    fn read_lines(&mut self) -> Result<Vec<u8>> {
        let mut bytes = std::mem::take(&mut self.rest);
        while let Some(stream) = &mut self.stream {
            let start = bytes.len();
            if start > MOST_LINE_BYTES {
                return Err(Error::content(&self.path, line_too_long()));
            }
            // Doubling keeps the time for a very long line linear.
            let wanted = self.size.max(start).min(MOST_LINE_BYTES / 8);
            let found = reserve_exact(&mut bytes, wanted)
                .and_then(|()| stream.take(wanted as u64).read_to_end(&mut bytes))
                .map_err(|cause| Error::read(&self.path, cause))?;
            let new = &bytes[start..];
            if memchr(0, new).is_some() {
                return Err(self.not_text());
            }
            if found < wanted {
                self.stream = None;
            // A carriage return at the very end may be half of a pair.
            } else if let Some(end) =
                memrchr(b'\n', new).or_else(|| memrchr(b'\r', &new[..found - 1]))
            {
                self.rest = bytes.split_off(start + end + 1);
                break;
            }
        }
        Ok(bytes)
    }

    fn decode(&mut self, bytes: Vec<u8>) -> Result<String> {
        if self.encoding.is_none() && !bytes.is_ascii() {
            self.encoding = Encoding::for_label(csv_nose::detect_encoding(&bytes).name.as_bytes());
        }
        match self.encoding.filter(|&encoding| encoding != UTF_8) {
            None => String::from_utf8(bytes).ok(),
            Some(legacy) => legacy
                .decode_without_bom_handling_and_without_replacement(&bytes)
                .map(String::from),
        }
        .ok_or_else(|| self.not_text())
    }

    fn not_text(&self) -> Error {
        let problem = format!(
            "this is not Parquet, NPY, NPZ, IDX or text in {}; if it is text, name its encoding \
             with --encoding",
            self.encoding.unwrap_or(UTF_8).name()
        );
        Error::content(&self.path, problem)
    }
}

impl Iterator for Blocks {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Result<String>> {
        if let Some(block) = self.returned.take() {
            return Some(Ok(block));
        }
        match self.read_lines().and_then(|bytes| self.decode(bytes)) {
            Ok(block) if block.is_empty() => None,
            Ok(block) => Some(Ok(block)),
            Err(error) => {
                self.stream = None;
                self.rest.clear();
                Some(Err(error))
            }
        }
    }
}

pub(crate) fn line_too_long() -> String {
    let limit = MOST_LINE_BYTES >> 20;
    format!("a line is longer than the limit of {limit} MiB; check the file's line ends and quotes")
}

/// Where the next line starts, given that one ends at `at` with LF, CRLF, CR or the text itself.
pub(crate) fn past_line_end(bytes: &[u8], at: usize) -> usize {
    let width = if bytes[at..].starts_with(b"\r\n") {
        2
    } else {
        1
    };
    bytes.len().min(at + width)
}

/// The first lines that are not blank, for telling formats and dialects apart.
pub(crate) fn first_lines(block: &str) -> impl Iterator<Item = &str> {
    const SAMPLE_LINES: usize = 30;
    block
        .split(['\r', '\n'])
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("# "))
        .take(SAMPLE_LINES)
}
