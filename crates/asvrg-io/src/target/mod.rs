//! Target columns, and their encoding for the library.

mod tally;

use std::path::Path;

use foldhash::HashMap;

use crate::array::{Array, retain_rows};
use crate::error::{Error, Result, counted, listed};
use crate::examples::TargetValues;
use crate::limits::{require_memory, zeros};
use crate::notes::{Event, Notes};
use crate::schema::{Target, Task};
use crate::table::number::{Problem, is_missing};
use crate::table::{Dictionary, PerRow, Table, canonical};
pub(crate) use tally::TargetTally;

/// Stand in for the class of a row that has no label, or one that training never saw.
const MISSING: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX - 1;

/// Target cells as the file has them.
pub(crate) struct RawTargets<'a> {
    path: &'a Path,
    /// `None` for an array.
    text: Option<Text<'a>>,
    names: Vec<String>,
    /// For each column. NaN where the cell is missing or is a word.
    numbers: Vec<PerRow<f64>>,
    /// The row and column of a cell that is neither a number nor missing, and why.
    first_word: Option<(usize, usize, Problem)>,
}

struct Text<'a> {
    table: &'a Table,
    columns: Vec<usize>,
    /// Of the first column, with the number that each stands for. Only one can hold labels.
    labels: Dictionary<'a>,
    numbers: Vec<f64>,
}

/// Targets ready for the library.
pub(crate) struct Encoded {
    /// For the kept rows only.
    pub values: TargetValues,
    /// For each row of the file, whether it has a usable target.
    pub keep: Vec<bool>,
    /// How many of the rows not kept have a class that training never saw.
    pub unseen: usize,
}

impl<'a> RawTargets<'a> {
    pub(crate) fn from_array(array: &Array, path: &'a Path) -> Result<Self> {
        require_memory(8 * array.values.len()).map_err(|cause| Error::read(path, cause))?;
        let column = |column: usize| {
            let cells = (column..array.values.len()).step_by(array.columns);
            Vec::from_iter(cells.map(|cell| array.values.get(cell))).into()
        };
        Ok(Self {
            path,
            text: None,
            names: (0..array.columns).map(|name| name.to_string()).collect(),
            numbers: (0..array.columns).map(column).collect(),
            first_word: None,
        })
    }

    pub(crate) fn from_table(table: &'a Table, columns: Vec<usize>) -> Result<Self> {
        require_memory(8 * table.rows() * columns.len())
            .map_err(|cause| Error::read(table.path(), cause))?;
        let (mut numbers, mut first_word, mut first_column) = (Vec::new(), None, None);
        for (position, &column) in columns.iter().enumerate() {
            table.require_flat(column)?;
            let (dictionary, mut reader) =
                (table.dictionary(column), table.number_reader(column, None));
            let number = |(index, value): (usize, &&str)| {
                reader.read(value).unwrap_or_else(|problem| {
                    if problem != Problem::Missing && first_word.is_none() {
                        first_word = Some((dictionary.row_of(index), position, problem));
                    }
                    f64::NAN
                })
            };
            let read: Vec<f64> = dictionary.values.iter().enumerate().map(number).collect();
            numbers.push(dictionary.codes.map(|code| read[code as usize]));
            first_column.get_or_insert((dictionary, read));
        }
        let (labels, read) = first_column.ok_or_else(|| {
            Error::content(table.path(), "there is no column of labels, only an index")
        })?;
        let name = |&column: &usize| table.names()[column].clone();
        Ok(Self {
            path: table.path(),
            names: columns.iter().map(name).collect(),
            text: Some(Text {
                table,
                columns,
                labels,
                numbers: read,
            }),
            numbers,
            first_word,
        })
    }

    pub(crate) fn rows(&self) -> usize {
        self.numbers[0].rows()
    }

    /// [`Self::encode`] for all the rows of a file, of which some must have a target.
    pub(crate) fn encode_all(self, target: &Target, notes: &mut Notes) -> Result<Encoded> {
        let encoded = self.encode(target, notes)?;
        if encoded.keep.contains(&true) {
            Ok(encoded)
        } else {
            Err(no_targets(self.path, target, encoded.unseen))
        }
    }

    /// Encodes the rows that have a target which `target` can express.
    pub(crate) fn encode(&self, target: &Target, notes: &mut Notes) -> Result<Encoded> {
        let width = self.names.len();
        if width != target.names.len() {
            let expected = counted(target.names.len(), "target column");
            let problem = format!("expected {expected} as in training, found {width}");
            return Err(Error::content(self.path, problem));
        }
        let encoded = if target.task == Task::Classification {
            let classes = self.classes(target)?;
            let mut known = classes.to_vec();
            let keep = known.iter().map(|&class| class < UNSEEN).collect();
            known.retain(|&class| class < UNSEEN);
            Encoded {
                values: TargetValues::Classes(known.into()),
                keep,
                unseen: classes.count(|class| class == UNSEEN),
            }
        } else {
            self.encode_numbers()?
        };
        let dropped = encoded.keep.iter().filter(|&&kept| !kept).count();
        notes.count(Event::MissingTarget, dropped - encoded.unseen, None);
        notes.count(Event::UnseenClass, encoded.unseen, None);
        Ok(encoded)
    }

    fn encode_numbers(&self) -> Result<Encoded> {
        self.refuse_words()?;
        let width = self.names.len();
        let mut values =
            zeros(self.rows() * width).map_err(|cause| Error::read(self.path, cause))?;
        for (column, numbers) in self.numbers.iter().enumerate() {
            (numbers.iter().enumerate()).for_each(|(row, y)| values[row * width + column] = y);
        }
        let is_filled = |row: &[f64]| !row.iter().any(|value| value.is_nan());
        let keep: Vec<bool> = values.chunks(width).map(is_filled).collect();
        retain_rows(&mut values, width, &keep);
        Ok(Encoded {
            values: TargetValues::Numbers(values.into()),
            keep,
            unseen: 0,
        })
    }

    fn classes(&self, target: &Target) -> Result<PerRow<u32>> {
        if let Some(numbers) = target.numeric_classes() {
            self.refuse_words()?;
            let index: HashMap<u64, u32> = numbers.into_iter().map(key).zip(0..).collect();
            return Ok(self.numbers[0].map(|number| match index.get(&key(number)) {
                Some(&class) => class,
                None if number.is_nan() => MISSING,
                None => UNSEEN,
            }));
        }
        let known = target.classes.iter().map(|label| canonical(label));
        let index: HashMap<_, u32> = known.zip(0..).collect();
        let class = |label: &str| match index.get(&*canonical(label)) {
            Some(&class) => class,
            None if is_missing(label) => MISSING,
            None => UNSEEN,
        };
        Ok(match &self.text {
            None => self.numbers[0].map(|number| class(&number.to_string())),
            Some(Text { labels, .. }) => {
                let classes: Vec<u32> = labels.values.iter().map(|label| class(label)).collect();
                labels.codes.map(|code| classes[code as usize])
            }
        })
    }

    fn refuse_words(&self) -> Result<()> {
        self.word_refusal("")
            .map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The refusal of the first word, if there is one. `advice` ends it.
    fn word_refusal(&self, advice: &str) -> Option<(Problem, Error)> {
        let ((row, column, problem), text) = self.first_word.zip(self.text.as_ref())?;
        let column = text.columns[column];
        let explained = problem.explain(text.table.cell(row, column)) + advice;
        Some((problem, text.table.refuse_cell(row, column, explained)))
    }
}

/// Refuses a file in which no row has a usable target.
pub(crate) fn no_targets(path: &Path, target: &Target, unseen: usize) -> Error {
    if unseen == 0 {
        return Error::content(path, "the target is missing in every row");
    }
    let classes = listed(&target.classes);
    let problem = format!("no row has one of the classes seen in training, which are {classes}");
    Error::content(path, problem)
}

/// Equal numbers have equal keys: adding zero turns −0 into 0.
pub(crate) fn key(number: f64) -> u64 {
    (number + 0.0).to_bits()
}
