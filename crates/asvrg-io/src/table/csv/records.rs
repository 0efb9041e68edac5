//! Splits text into rows of cells.
//!
//! The `csv` crate is this module's oracle in the tests. It cannot serve here, because threads
//! must learn whether their block of lines ends inside quotes.

use std::borrow::Cow;

use memchr::memchr;

use crate::text::past_line_end;

/// The cells of one row, unquoted and without the spaces around them.
pub(super) type Record<'a> = Vec<Cow<'a, str>>;

/// Why a row could not be split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unsplit {
    /// The text ends inside quotes, which the next block may close.
    OpenQuote,
    /// A quote has swallowed line ends up to another that does not end a cell.
    StrayQuote,
}

pub(super) struct Records<'a> {
    text: &'a str,
    delimiter: u8,
    /// Where the next row starts.
    pub offset: usize,
    /// The lines before it.
    pub line: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, delimiter: u8) -> Self {
        Self {
            text,
            delimiter,
            offset: 0,
            line: 0,
        }
    }

    /// Reads the next row into `record`, or returns false at the end. An empty line has no cells.
    pub(super) fn advance(&mut self, record: &mut Record<'a>) -> Result<bool, Unsplit> {
        record.clear();
        let bytes = self.text.as_bytes();
        let (mut at, mut lines) = (self.offset, 1);
        if at == bytes.len() {
            return Ok(false);
        }
        loop {
            let mut end = self.cell_end(at);
            let raw = &self.text[at..end];
            let cell = raw.trim();
            let is_last = |end| bytes.get(end) != Some(&self.delimiter);
            if cell.starts_with('"') {
                let quote = end - raw.trim_start().len();
                record.push(self.quoted(quote + 1, &mut end, &mut lines)?);
            // Runs of spaces are one delimiter.
            } else if !cell.is_empty()
                || !(self.delimiter == b' ' || (record.is_empty() && is_last(end)))
            {
                record.push(cell.into());
            }
            if is_last(end) {
                self.offset = past_line_end(bytes, end);
                self.line += lines;
                return Ok(true);
            }
            at = end + 1;
        }
    }

    /// The cell whose opening quote comes just before `start`. Sets `end` to the end of the cell.
    fn quoted(
        &self,
        start: usize,
        end: &mut usize,
        lines: &mut usize,
    ) -> Result<Cow<'a, str>, Unsplit> {
        let bytes = self.text.as_bytes();
        let (mut close, mut has_quotes) = (start, false);
        loop {
            close += memchr(b'"', &bytes[close..]).ok_or(Unsplit::OpenQuote)?;
            if bytes.get(close + 1) != Some(&b'"') {
                break;
            }
            (close, has_quotes) = (close + 2, true);
        }
        *end = self.cell_end(close + 1);
        let (inside, after) = (
            &self.text[start..close],
            self.text[close + 1..*end].trim_end(),
        );
        if inside.bytes().any(|byte| matches!(byte, b'\r' | b'\n')) {
            if !after.is_empty() {
                return Err(Unsplit::StrayQuote);
            }
            *lines += inside.matches(['\r', '\n']).count() - inside.matches("\r\n").count();
        }
        Ok(if has_quotes || !after.is_empty() {
            (inside.replace("\"\"", "\"") + after)
                .trim()
                .to_owned()
                .into()
        } else {
            inside.trim().into()
        })
    }

    /// The first delimiter or line end from `at` on. Looking at eight bytes at once finds the end
    /// of most cells without a mispredicted branch; `memchr` is slower over so few.
    #[inline]
    fn cell_end(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let (bytes, stops) = (self.text.as_bytes(), [self.delimiter, b'\n', b'\r']);
        while let Some(&word) = bytes[at..].first_chunk() {
            // The lowest bit that this sets is in the first byte that equals a stop.
            let found = stops.iter().fold(0, |found, &stop| {
                let difference = u64::from_le_bytes(word) ^ (ONES * u64::from(stop));
                found | (difference.wrapping_sub(ONES) & !difference & (ONES << 7))
            });
            if found != 0 {
                return at + found.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        at + bytes[at..]
            .iter()
            .take_while(|byte| !stops.contains(byte))
            .count()
    }
}

/// The length without empty cells at the end.
pub(super) fn filled_len(record: &[Cow<'_, str>]) -> usize {
    record
        .iter()
        .rposition(|cell| !cell.is_empty())
        .map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::csv::plain::PlainRows;

    fn random_text(random: &mut fastrand::Rng, more: &str) -> String {
        let pieces = [
            "a",
            "é",
            "0123456789",
            ",",
            ",",
            "\"",
            "\"\"",
            "\n",
            "\r\n",
            "\r",
            more,
        ];
        (0..random.usize(..12))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect()
    }

    #[test]
    fn the_plain_path_reads_a_row_as_the_general_one_does_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut compared = 0;
        for _ in 0..5000 {
            // Several windows long, with rows of both kinds.
            let text: String = (0..random.usize(..20))
                .map(|_| random_text(&mut random, " "))
                .collect();
            let (mut plain, mut general) = (
                PlainRows::new(&text, b',', random.usize(..1000), 2),
                Records::new(&text, b','),
            );
            let (mut record, mut expected) = (Vec::new(), Vec::new());
            loop {
                let (next, line) = (plain.take(general.offset), general.line);
                let outcome = general.advance(&mut record);
                if let Some(next) = next {
                    assert_eq!(
                        (outcome, general.offset, general.line),
                        (Ok(true), next, line + 1)
                    );
                    expected.push(record.clone());
                } else if outcome != Ok(true) {
                    break;
                }
            }
            let columns = plain.into_columns();
            let rows = columns[0].iter().zip(columns[1].iter());
            let found: Vec<_> = rows.map(|(a, b)| vec![a, b]).collect();
            assert_eq!(expected, found, "{text:?}");
            compared += found.len();
        }
        assert!(compared > 500);
    }

    #[test]
    fn random_text_splits_as_in_the_csv_crate() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut compared = 0;
        for _ in 0..5000 {
            let text = random_text(&mut random, "b");
            let (mut records, mut record, mut found) =
                (Records::new(&text, b','), Vec::new(), Vec::new());
            while records.advance(&mut record) == Ok(true) {
                found.extend((!record.is_empty()).then(|| record.clone()));
            }
            if records.offset == text.len() {
                let oracle = csv::ReaderBuilder::new()
                    .has_headers(false)
                    .flexible(true)
                    .from_reader(text.as_bytes());
                let cells = |row: csv::StringRecord| {
                    row.iter().map(|cell| cell.trim().to_owned()).collect()
                };
                let expected: Vec<Vec<String>> = oracle
                    .into_records()
                    .map(|row| cells(row.unwrap()))
                    .collect();
                assert_eq!(found, expected, "{text:?}");
                compared += 1;
            }
        }
        assert!(compared > 3000);
    }
}
