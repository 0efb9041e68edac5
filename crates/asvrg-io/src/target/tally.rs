//! Decides what the targets of the training rows are, from one batch of them or from many.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{RawTargets, key};
use crate::error::{Error, Result, quoted};
use crate::limits::MOST_CLASSES;
use crate::notes::Notes;
use crate::schema::{Target, Task};
use crate::table::canonical;
use crate::table::number::{Problem, is_missing, parse_number};

/// Whole numbers with more distinct values than this are taken for a quantity.
const MOST_NUMERIC_CLASSES: usize = 20;
/// The labels that are remembered for each class that there may be, as one has several spellings.
const SPELLINGS: usize = 8;

#[derive(Default)]
pub(crate) struct TargetTally {
    given: Option<Task>,
    path: PathBuf,
    names: Vec<String>,
    /// Those of the first column in the order that they appear, each with its number or NaN.
    labels: IndexMap<String, f64, RandomState>,
    has_more_labels: bool,
    /// The rows that have a label, and those where it is a number.
    present: usize,
    numbers: usize,
    has_fractions: bool,
    has_other_than_bits: bool,
    first_word: Option<(Problem, Error)>,
}

impl TargetTally {
    pub(crate) fn new(given: Option<Task>) -> Self {
        Self {
            given,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, raw: &RawTargets<'_>) {
        (self.path, self.names) = (raw.path.into(), raw.names.clone());
        if self.first_word.is_none() {
            self.first_word =
                raw.word_refusal(". If the column holds labels, pass --task classification");
        }
        let numbers =
            || (raw.numbers.iter().flat_map(|column| column.items())).filter(|y| !y.is_nan());
        self.has_fractions = self.has_fractions || numbers().any(|y| y.fract() != 0.0);
        self.has_other_than_bits |= numbers().any(|y| y != 0.0 && y != 1.0);
        self.numbers += raw.numbers[0].count(|y| !y.is_nan());

        if let Some(text) = &raw.text {
            let labels = &text.labels.values;
            let is_present: Vec<bool> = labels.iter().map(|label| !is_missing(label)).collect();
            self.present += text.labels.codes.count(|code| is_present[code as usize]);
            let numbers = text.numbers.iter().copied();
            self.remember(labels.iter().map(|&label| label.into()).zip(numbers));
        } else {
            let mut seen = HashSet::default();
            let distinct = raw.numbers[0].items().filter(|&y| seen.insert(key(y)));
            self.remember(distinct.map(|y| (y.to_string().into(), y)));
        }
    }

    fn remember<'a>(&mut self, labels: impl Iterator<Item = (Cow<'a, str>, f64)>) {
        let most_classes = match (self.given, &self.first_word) {
            (Some(Task::Classification), _) | (None, Some(_)) => MOST_CLASSES,
            _ => MOST_NUMERIC_CLASSES,
        };
        for (label, number) in labels {
            if self.labels.len() > SPELLINGS * most_classes {
                self.has_more_labels = true;
                break;
            } else if !self.labels.contains_key(&*label) {
                self.labels.insert(label.into_owned(), number);
            }
        }
    }

    /// Describes the targets, working out the task unless it is given.
    pub(crate) fn describe(mut self, notes: &mut Notes) -> Result<Target> {
        let task = self.given.map_or_else(|| self.infer_task(), Ok)?;
        let refuse = |problem| Err(Error::content(&self.path, problem));
        let classes = match task {
            Task::Classification if self.names.len() > 1 => {
                return refuse(format!(
                    "classification needs one column of labels, found {}; for columns of 0 and 1 \
                     use --task multilabel",
                    self.names.len()
                ));
            }
            Task::Classification => self.classes(notes),
            _ => Vec::new(),
        };
        if classes.len() > MOST_CLASSES || (task == Task::Classification && self.has_more_labels) {
            return refuse(format!(
                "the target is past the limit of {MOST_CLASSES} classes; for a quantity, use \
                 --task regression"
            ));
        }
        Ok(Target {
            task,
            names: self.names,
            classes,
        })
    }

    fn infer_task(&mut self) -> Result<Task> {
        let choose = |condition, task| Ok(if condition { task } else { Task::Regression });
        if self.names.len() > 1 {
            return choose(!self.has_other_than_bits, Task::Multilabel);
        }
        if self.first_word.is_none() {
            let few = !self.has_more_labels && self.numeric_classes().len() <= MOST_NUMERIC_CLASSES;
            return choose(few && !self.has_fractions, Task::Classification);
        }
        // A stray word, or amounts like `12 kg`, must not turn a quantity into classes.
        let has_letters =
            |label: &String| !is_missing(label) && label.contains(char::is_alphabetic);
        let unlike_labels = self.labels.len() > MOST_NUMERIC_CLASSES
            && (2 * self.labels.len() > self.present || !self.labels.keys().any(has_letters));
        let is_quantity = 2 * self.numbers > self.present || unlike_labels || self.has_more_labels;
        let is_refused = |(problem, _): &mut (Problem, Error)| {
            is_quantity || matches!(problem, Problem::Ambiguous | Problem::MixedPercent)
        };
        match self.first_word.take_if(is_refused) {
            Some((_, refusal)) => Err(refusal),
            None => Ok(Task::Classification),
        }
    }

    fn numbered(&self) -> impl Iterator<Item = (&str, f64)> {
        let labels = self
            .labels
            .iter()
            .map(|(label, &number)| (&**label, number));
        labels.filter(|(_, number)| !number.is_nan())
    }

    fn classes(&self, notes: &mut Notes) -> Vec<String> {
        if self.first_word.is_some() {
            return self.word_classes(notes);
        }
        let Some([first, second]) = self.codes_of_one_number() else {
            return self.numeric_classes();
        };
        let (first, second) = (quoted(first), quoted(second));
        notes.remark(format!(
            "{first} and {second} are two classes, so the labels are compared as text"
        ));
        text_classes(self.numbered().map(|(label, _)| label))
    }

    /// In rising order, each as first spelled if that was plainly.
    fn numeric_classes(&self) -> Vec<String> {
        let mut seen = HashSet::default();
        let is_first = |&(_, number): &(&str, f64)| seen.insert(key(number));
        let mut classes: Vec<_> = self.numbered().filter(is_first).collect();
        classes.sort_by(|a, b| a.1.total_cmp(&b.1));
        let spelled = |(label, number): (&str, f64)| match parse_number(label) {
            Some(plain) if plain == number => label.to_owned(),
            _ => number.to_string(),
        };
        classes.into_iter().map(spelled).collect()
    }

    /// Two labels that are one number but may be two codes: `1.1` and `1.10`, `01` and `1`, or ids
    /// too long for a float. Programs write a whole number in many ways, and those are all one.
    fn codes_of_one_number(&self) -> Option<[&str; 2]> {
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        let mut first_codes = HashMap::default();
        self.numbered().find_map(|(label, number)| {
            let digits = label.trim_start_matches(['+', '-']);
            let is_padded = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]);
            let is_code = is_padded || number.fract() != 0.0 || number.abs() >= EXACT;
            let code = is_code.then(|| canonical(digits));
            let (first_code, first) = first_codes
                .entry(key(number))
                .or_insert((code.clone(), label));
            (*first_code != code).then_some([*first, label])
        })
    }

    /// `NA` can be North America and `None` a grade, so only what is surely a gap is left out.
    fn word_classes(&self, notes: &mut Notes) -> Vec<String> {
        const GAPS: [&str; 3] = ["nan", "null", "#n/a"];
        const ANSWERS: [&str; 8] = ["yes", "no", "y", "n", "true", "false", "t", "f"];
        let is_among = |label: &str, words: &[&str]| words.contains(&&*label.to_lowercase());
        let labels = || self.labels.keys().map(String::as_str);
        let are_answers = labels().all(|label| is_missing(label) || is_among(label, &ANSWERS));
        let is_gap = |label: &str| {
            label.is_empty() || is_among(label, &GAPS) || (are_answers && is_missing(label))
        };
        for label in labels().filter(|label| is_missing(label) && !is_gap(label)) {
            notes.remark(format!(
                "the label {} is taken for a class; if it marks a missing target, empty its cells",
                quoted(label)
            ));
        }
        text_classes(labels().filter(|label| !is_gap(label)))
    }
}

/// Sorted, each as first spelled.
fn text_classes<'a>(labels: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut classes = BTreeMap::new();
    for label in labels {
        classes.entry(canonical(label)).or_insert(label);
    }
    classes.into_values().map(String::from).collect()
}
