//! What the user should hear about the way that a file was read.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use crate::error::{counted, listed, shown};

/// Something that can happen many times in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Event {
    TitleRow,
    EmptyRow,
    MissingTarget,
    UnseenClass,
    MissingCell,
    UnseenValue,
    ExtraFeature,
}

/// Remarks and counts, gathered over all the batches of a file.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    remarks: IndexSet<String>,
    /// How often, and in which columns.
    counts: IndexMap<Event, (usize, IndexSet<String>)>,
}

impl Notes {
    pub(crate) fn remark(&mut self, remark: impl Into<String>) {
        self.remarks.insert(remark.into());
    }

    pub(crate) fn count(&mut self, event: Event, times: usize, column: Option<&str>) {
        if times > 0 {
            let (total, columns) = self.counts.entry(event).or_default();
            *total += times;
            columns.extend(column.map(String::from));
        }
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.remarks.extend(other.remarks);
        for (event, (times, columns)) in other.counts {
            let known = self.counts.entry(event).or_default();
            known.0 += times;
            known.1.extend(columns);
        }
    }

    /// One line for each note.
    pub(crate) fn lines(&self, path: &Path) -> Vec<String> {
        let counts = self.counts.iter().map(|(event, (times, columns))| {
            let rows = counted(*times, "row");
            let columns = listed(&columns.iter().collect::<Vec<_>>());
            match event {
                Event::TitleRow => format!("skipped {rows} above the table"),
                Event::EmptyRow => format!("skipped {rows} of empty cells"),
                Event::MissingTarget => format!("left out {rows} with a missing target"),
                Event::UnseenClass => {
                    format!("{rows} of a class not seen in training will count as wrong")
                }
                Event::MissingCell => {
                    let cells = counted(*times, "missing cell");
                    format!("filled {cells} with the training mean, in {columns}")
                }
                Event::UnseenValue => {
                    let values = counted(*times, "value");
                    format!("took {values} unseen in training for none, in {columns}")
                }
                Event::ExtraFeature => {
                    let values = counted(*times, "value");
                    format!("ignored {values} of features beyond those of the model")
                }
            }
        });
        (self.remarks.iter().cloned().chain(counts))
            .map(|note| format!("{}: {note}", shown(path)))
            .collect()
    }
}
