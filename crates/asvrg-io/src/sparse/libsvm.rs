//! LIBSVM's text format: on each line a label, then `index:value` pairs.
//!
//! Threads parse blocks of lines and append them in order, so the text is never held whole.

use std::io;
use std::path::Path;

use memchr::memchr2;

use super::SparseRows;
use crate::error::{Error, Result, quoted};
use crate::limits::{MOST_FEATURES, reserve};
use crate::table::number::parse_number;
use crate::table::{Chunk, Table};
use crate::text::{Blocks, first_lines, past_line_end};
use crate::threads::pipeline;

/// Whether the first block of a file looks like LIBSVM. Lines with nothing but a label could as
/// well be a table of one column, so those alone count only if LIBSVM is `expected`.
pub(crate) fn is_libsvm(block: &str, expected: bool) -> bool {
    let is_pair = |token: &str| {
        token.split_once(':').is_some_and(|(index, value)| {
            // The last test rules out times of day, and the `::` of MovieLens.
            (index == "qid" || index.parse::<i64>().is_ok())
                && !value.contains([':', ',', ';', '|'])
        })
    };
    let lines = first_lines(block).map(|line| line.split('#').next().unwrap_or_default());
    let mut lines = lines.filter(|line| !line.trim().is_empty()).peekable();
    // A header would be here. Labels that are joined by commas are refused later, by name.
    let starts_well = lines
        .peek()
        .and_then(|line| line.split_whitespace().next())
        .is_some_and(|label| {
            is_pair(label) || label.split(',').all(|part| part.parse::<f64>().is_ok())
        });
    let (mut has_pairs, mut only_labels) = (false, true);
    for line in lines {
        let has_second = line.split_whitespace().nth(1).is_some();
        has_pairs |= line.split_whitespace().take(2).any(is_pair) && (has_second || expected);
        only_labels &= parse_number(line.trim()).is_some();
    }
    // The first rows of a file may all be empty.
    let pairs_follow = || block.split_whitespace().any(is_pair);
    starts_well && (has_pairs || (only_labels && (expected || pairs_follow())))
}

/// The rows of a file, with its indices as they were written.
pub(crate) struct Libsvm {
    pub rows: SparseRows,
    /// One column, as written, so that predictions can come back in the same spelling.
    pub labels: Table,
    /// The first line with an index 0.
    zero_on_line: Option<usize>,
}

impl Libsvm {
    /// The index of the first feature, as far as the file shows it.
    pub(crate) fn lowest_base(&self) -> u32 {
        u32::from(self.zero_on_line.is_none())
    }

    /// Renumbers the features so that `base` becomes column 0.
    pub(crate) fn into_rows(mut self, base: u32) -> Result<SparseRows> {
        if base == 0 {
            return Ok(self.rows);
        }
        if let Some(line) = self.zero_on_line {
            let problem = "found index 0, but the features count from 1; if the training file \
                           counts from 0 as well, train with --index-base 0; if only this one \
                           does, read it with --index-base 0";
            return Err(Error::at(
                self.labels.path(),
                format!("line {line}"),
                problem,
            ));
        }
        (self.rows.indices.to_mut().iter_mut()).for_each(|index| *index -= 1);
        self.rows.columns = self.rows.columns.saturating_sub(1);
        Ok(self.rows)
    }
}

pub(crate) struct LibsvmReader {
    blocks: Blocks,
    no_labels: Table,
    /// The line that the next block starts on.
    line: usize,
}

impl LibsvmReader {
    pub(crate) fn new(blocks: Blocks, path: &Path) -> Result<Self> {
        Ok(Self {
            blocks,
            no_labels: Table::new(path, 1, Some(&["label"]), "line")?,
            line: 1,
        })
    }

    /// The rows of about `most_bytes`, which may be none. `None` at the end.
    pub(crate) fn read(&mut self, most_bytes: usize, threads: usize) -> Result<Option<Libsvm>> {
        let Self {
            blocks,
            no_labels,
            line,
        } = self;
        let (path, first_line) = (no_labels.path(), *line);
        let mut file = Libsvm {
            rows: SparseRows::empty(),
            labels: no_labels.clone(),
            zero_on_line: None,
        };
        let most_blocks = most_bytes.div_ceil(blocks.size);
        let parse = |block: Result<String>| block.map(|block| Part::parse(&block));
        pipeline(threads, blocks.take(most_blocks), parse, |parsed| {
            let (part, outcome) = parsed?;
            outcome.map_err(|problem| {
                Error::at(path, format!("line {}", *line + part.lines), problem)
            })?;
            append(&mut file.rows, &part).map_err(|cause| Error::read(path, cause))?;
            file.zero_on_line = file
                .zero_on_line
                .or(part.zero_on_line.map(|offset| *line + offset));
            file.labels.push(part.labels, *line)?;
            *line += part.lines;
            Ok(())
        })?;
        Ok((*line > first_line).then_some(file))
    }
}

fn append(rows: &mut SparseRows, more: &Part) -> io::Result<()> {
    let offsets = rows.offsets.to_mut();
    let (indices, values) = (rows.indices.to_mut(), rows.values.to_mut());
    reserve(offsets, more.ends.len())?;
    reserve(indices, more.indices.len())?;
    reserve(values, more.values.len())?;
    offsets.extend(more.ends.iter().map(|end| (indices.len() + end) as u64));
    indices.extend_from_slice(&more.indices);
    values.extend_from_slice(&more.values);
    rows.columns = rows.columns.max(more.columns);
    Ok(())
}

/// What a block held, up to any line that is refused.
struct Part {
    /// Where the entries of each row end.
    ends: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f32>,
    columns: usize,
    labels: Chunk,
    lines: usize,
    zero_on_line: Option<usize>,
}

type Parsed<T> = std::result::Result<T, String>;

impl Part {
    fn parse(block: &str) -> (Self, Parsed<()>) {
        let mut part = Self {
            ends: Vec::new(),
            indices: Vec::new(),
            values: Vec::new(),
            columns: 0,
            labels: Chunk::new(1),
            lines: 0,
            zero_on_line: None,
        };
        let (bytes, mut start) = (block.as_bytes(), 0);
        while start < bytes.len() {
            let end =
                memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |length| start + length);
            if let Err(problem) = part.parse_line(block[start..end].trim_ascii()) {
                return (part, Err(problem));
            }
            part.lines += 1;
            start = past_line_end(bytes, end);
        }
        (part, Ok(()))
    }

    fn parse_line(&mut self, line: &str) -> Parsed<()> {
        let label = match first_token(line.as_bytes()).len() {
            0 => return Ok(()),
            // Rows to predict for need no label.
            length if line[..length].contains(':') => "",
            length => &line[..length],
        };
        if !label.is_empty() && parse_number(label).is_none() {
            return Err(why_not_a_label(label));
        }
        let start = self.indices.len();
        let mut rest = line.as_bytes()[label.len()..].trim_ascii_start();
        while rest.first().is_some_and(|&byte| byte != b'#') {
            let length = match pair(rest) {
                Some((index, value, length)) => {
                    self.indices.push(index);
                    self.values.push(value);
                    length
                }
                None if rest.starts_with(b"qid:") => first_token(rest).len(),
                None => return Err(why_not_a_pair(&String::from_utf8_lossy(first_token(rest)))),
            };
            rest = rest[length..].trim_ascii_start();
        }
        self.finish_row(start)?;
        self.labels.columns[0].push(label);
        self.labels.places.push(self.lines as u32);
        Ok(())
    }

    /// Sorts the entries from `start` on, so that their order in the file cannot change a sum.
    fn finish_row(&mut self, start: usize) -> Parsed<()> {
        self.ends.push(self.indices.len());
        let (indices, values) = (&mut self.indices[start..], &mut self.values[start..]);
        if !indices.is_sorted_by(|a, b| a < b) {
            let mut entries: Vec<_> = indices
                .iter()
                .copied()
                .zip(values.iter().copied())
                .collect();
            entries.sort_unstable_by_key(|&(index, _)| index);
            if let Some(twins) = entries.windows(2).find(|twins| twins[0].0 == twins[1].0) {
                return Err(format!(
                    "index {} is repeated; keep one of its values, or their sum",
                    twins[0].0
                ));
            }
            for (position, entry) in entries.into_iter().enumerate() {
                (indices[position], values[position]) = entry;
            }
        }
        if indices.first() == Some(&0) {
            self.zero_on_line.get_or_insert(self.lines);
        }
        self.columns = self
            .columns
            .max(indices.last().map_or(0, |&last| last as usize + 1));
        Ok(())
    }
}

fn ends_token(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == b'#'
}

fn first_token(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(ends_token).unwrap_or(text.len())]
}

/// The pair that `text` starts with, and its length.
#[inline]
fn pair(text: &[u8]) -> Option<(u32, f32, usize)> {
    let (mut index, mut digits) = (0_u64, 0);
    while let Some(digit @ 0..=9) = text.get(digits).map(|byte| byte.wrapping_sub(b'0')) {
        (index, digits) = (10 * index + u64::from(digit), digits + 1);
        if index > MOST_FEATURES as u64 {
            return None;
        }
    }
    let value = text[digits..].strip_prefix(b":").filter(|_| digits > 0)?;
    let (number, length) = fast_float2::parse_partial::<f32, _>(value).ok()?;
    (number.is_finite() && value.get(length).is_none_or(ends_token)).then_some((
        index as u32,
        number,
        digits + 1 + length,
    ))
}

fn why_not_a_label(label: &str) -> String {
    let advice = if label.contains(',') {
        "a row can have only one; give several in a table with --labels"
    } else {
        "it must be a finite number"
    };
    format!("{} is not a label; {advice}", quoted(label))
}

fn why_not_a_pair(token: &str) -> String {
    let problem = match token.split_once(':') {
        None | Some((_, "")) => {
            "has no value; write index:value, or pass --format csv for a table".to_owned()
        }
        Some((index, _))
            if index.is_empty() || !index.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            "does not start with an index; write a whole number, 0 or more".to_owned()
        }
        Some((index, _))
            if !index
                .parse()
                .is_ok_and(|index: usize| index <= MOST_FEATURES) =>
        {
            format!(
                "has an index past the limit of {MOST_FEATURES}; renumber the features, or hash them"
            )
        }
        Some(_) => "has a value that is not a finite number within float32; correct or remove it"
            .to_owned(),
    };
    format!("{} {problem}", quoted(token))
}
