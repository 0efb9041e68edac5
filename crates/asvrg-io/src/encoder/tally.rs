//! What is learnt of one column from its cells, a batch at a time.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::{Dates, Parsed};
use crate::error::Result;
use crate::model_file::container::MOST_SCHEMA_BYTES;
use crate::schema::{Date, Numeric, Role};
use crate::table::date::DateSpelling;
use crate::table::{Dictionary, PerRow, Table, canonical};

const ADVICE: &str = "; or name the column in --categorical or --ignore";

pub(super) const ALL_MISSING: &str = "every cell is missing";
const AN_ID: &str = "nearly every row has its own text (--categorical keeps it)";

/// A column's role, or why it is left out.
pub(super) type Verdict = std::result::Result<Role, &'static str>;

pub(crate) enum Tally {
    Settled(Verdict),
    Numbers(Moments),
    Dates {
        trend: Moments,
        /// A bit for each weekday, month and hour that has occurred.
        cycles: [u32; 3],
        spelling: DateSpelling,
    },
    Text(Vocabulary),
}

impl Tally {
    /// Takes in a batch, whose rows count as their `weights` say, and returns it as it was read.
    pub(crate) fn add<'a>(
        &mut self,
        table: &'a Table,
        column: usize,
        weights: Option<&[f64]>,
    ) -> Result<Parsed<'a>> {
        Ok(match self {
            Self::Settled(_) => Parsed::Nothing,
            Self::Numbers(moments) => {
                let numbers = table.numbers(column, &mut moments.unit, ADVICE)?;
                moments.add(&numbers, weights);
                Parsed::Numbers(numbers)
            }
            Self::Dates {
                trend,
                cycles,
                spelling,
            } => {
                let dates = Dates::read(table, column, spelling, ADVICE)?;
                trend.add(&dates.seconds, weights);
                for parts in dates.calendars.iter().flatten() {
                    (cycles.iter_mut().zip(parts)).for_each(|(bits, part)| *bits |= 1 << part);
                }
                Parsed::Dates(dates)
            }
            Self::Text(vocabulary) => {
                let dictionary = table.dictionary(column);
                if !vocabulary.add(&dictionary) {
                    return Err(super::too_many_values(table));
                }
                Parsed::Text(dictionary)
            }
        })
    }

    /// Whether the column was taken for an id, and only a sample kept, until it proved to be none.
    pub(crate) fn lacks_values(&self) -> bool {
        matches!(self, Self::Text(words) if words.thinning > 0 && !words.is_id())
    }

    pub(super) fn verdict(self) -> Verdict {
        match self {
            Self::Settled(verdict) => verdict,
            Self::Numbers(moments) => moments.numeric().map(Role::Number),
            Self::Dates {
                trend,
                cycles,
                spelling,
            } => {
                // A cycle that never varies says nothing, and is left out.
                let [weekdays, months, hours] = cycles.map(|bits| {
                    let occurs = |part: &u8| bits.count_ones() > 1 && bits & (1 << part) != 0;
                    (0..32).filter(occurs).collect()
                });
                Ok(Role::Date(Date {
                    trend: trend.numeric()?,
                    weekdays,
                    months,
                    hours,
                    spelling,
                }))
            }
            Self::Text(vocabulary) => vocabulary.category(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Moments {
    centre: bool,
    /// In place of the one that standardises.
    scale: Option<f64>,
    bulk: Option<Bulk>,
    unit: Option<char>,
    rows: usize,
    missing: usize,
    weight: f64,
    mean: f64,
    /// Of the distances from the mean or, if the column is not to be centred, from zero.
    squares: f64,
}

impl Moments {
    pub(super) fn new(centre: bool, scale: Option<f64>, sample: Vec<f64>) -> Self {
        Self {
            centre,
            scale,
            bulk: Bulk::of(sample),
            ..Self::default()
        }
    }

    fn add(&mut self, numbers: &PerRow<f64>, weights: Option<&[f64]>) {
        self.rows += numbers.rows();
        self.missing += numbers.count(f64::is_nan);
        match weights {
            None => self.add_weighted(|| numbers.iter().map(|number| (number, 1.0))),
            Some(weights) => self.add_weighted(|| numbers.iter().zip(weights.iter().copied())),
        }
    }

    fn add_weighted<I: Iterator<Item = (f64, f64)>>(&mut self, numbers: impl Fn() -> I) {
        let present = || numbers().filter(|&(number, weight)| !number.is_nan() && weight > 0.0);
        // Distances from one of the values lose no digits, and are exactly 0 in a constant column.
        let Some((origin, _)) = present().next() else {
            return;
        };
        let (weight, sum) = present().fold((0.0, 0.0), |(total, sum), (number, weight)| {
            (total + weight, sum + weight * (number - origin))
        });
        let mean = origin + sum / weight;
        let offset = if self.centre { mean } else { 0.0 };
        self.squares += present().fold(0.0, |squares, (number, weight)| {
            squares + weight * (number - offset) * (number - offset)
        });
        // This batch and the earlier ones are joined as by Chan, Golub and LeVeque.
        let (shift, share) = (mean - self.mean, weight / (self.weight + weight));
        if self.centre {
            self.squares += shift * shift * self.weight * share;
        }
        self.mean += shift * share;
        self.weight += weight;
    }

    fn numeric(&self) -> std::result::Result<Numeric, &'static str> {
        /// A deviation of so many times that of the bulk is the work of a few gross outliers.
        /// Dividing by it would leave nothing of the other values.
        const GROSS: f64 = 1000.0;
        let (mut mean, mut deviation) = (self.mean, (self.squares / self.weight).sqrt());
        if let Some(Bulk {
            median,
            deviation: own,
        }) = self.bulk
        {
            let own = if self.centre { own } else { own.hypot(median) };
            if deviation > GROSS * own {
                (mean, deviation) = (median, own);
            }
        }
        let standard = deviation.recip();
        let scale = (self.scale).or(Some(standard).filter(|scale| scale.is_finite()));
        let numeric = Numeric {
            mean,
            offset: if self.centre { mean } else { 0.0 },
            scale: scale.unwrap_or(0.0),
            flag: self.missing > 0,
            unit: self.unit,
        };
        (self.missing < self.rows)
            .then_some(numeric)
            .ok_or(ALL_MISSING)
    }
}

/// Where most numbers of a column lie, whatever its extremes are.
#[derive(Clone, Copy)]
struct Bulk {
    median: f64,
    deviation: f64,
}

impl Bulk {
    fn of(mut sample: Vec<f64>) -> Option<Self> {
        /// The middle 90% of a normal distribution span so many deviations.
        const SPAN: f64 = 3.29;
        sample.sort_unstable_by(f64::total_cmp);
        let (median, tail) = (*sample.get(sample.len() / 2)?, sample.len() / 20);
        let deviation = (sample[sample.len() - 1 - tail] - sample[tail]) / SPAN;
        (deviation > 0.0).then_some(Self { median, deviation })
    }
}

/// The distinct values of a column of text.
#[derive(Default)]
pub(crate) struct Vocabulary {
    /// Whether it is left out if nearly every row has its own value.
    may_be_id: bool,
    /// Whether the one batch is the whole table.
    is_whole: bool,
    values: HashSet<String>,
    bytes: usize,
    /// That are not empty.
    cells: usize,
    /// While a column looks like an id, only one value in 2 to this power is kept, chosen by its
    /// hash. That is enough to count them, and takes no memory to speak of.
    thinning: u32,
    /// The number of values, where it is known without keeping them.
    distinct: Option<usize>,
}

impl Vocabulary {
    const SAMPLE_VALUES: usize = 1 << 15;

    pub(super) fn new(may_be_id: bool, is_whole: bool) -> Self {
        Self {
            may_be_id,
            is_whole,
            ..Self::default()
        }
    }

    /// Whether the values can still be saved.
    fn add(&mut self, Dictionary { values, codes }: &Dictionary<'_>) -> bool {
        let empty = values.iter().position(|value| value.is_empty());
        self.cells += codes.count(|code| Some(code as usize) != empty);
        if self.is_whole {
            self.distinct = Some(values.len() - usize::from(empty.is_some()));
            if self.is_id() {
                return true;
            }
        }
        let is_kept = |value: &str, thinning: u32| {
            thinning == 0 || FixedState::default().hash_one(value).trailing_zeros() >= thinning
        };
        for &value in values.iter().filter(|value| !value.is_empty()) {
            if is_kept(value, self.thinning) && !self.values.contains(value) {
                self.values.insert(value.to_owned());
                self.bytes += value.len();
            }
        }
        let is_large = |all: &Self| {
            all.values.len() > Self::SAMPLE_VALUES || all.bytes > MOST_SCHEMA_BYTES / 8
        };
        while is_large(self) && (self.thinning > 0 || self.is_id()) {
            self.thinning += 1;
            self.values.retain(|value| is_kept(value, self.thinning));
            self.bytes = self.values.iter().map(String::len).sum();
        }
        self.bytes <= MOST_SCHEMA_BYTES
    }

    /// From a name or an id, a model could only learn the training rows by heart.
    fn is_id(&self) -> bool {
        const NEARLY_UNIQUE: f64 = 0.9;
        /// Fewer prove nothing.
        const FEWEST_CELLS: usize = 10;
        let distinct = self.distinct.unwrap_or(self.values.len() << self.thinning);
        self.may_be_id
            && self.cells >= FEWEST_CELLS
            && distinct as f64 > NEARLY_UNIQUE * self.cells as f64
    }

    /// The values are sorted, so that the order of the rows cannot change the features.
    fn category(self) -> Verdict {
        if self.is_id() {
            return Err(AN_ID);
        }
        let canonical = |value: String| match canonical(&value) {
            same if same == value => value,
            other => other.into_owned(),
        };
        let mut values: Vec<String> = self.values.into_iter().map(canonical).collect();
        values.sort_unstable();
        values.dedup();
        (!values.is_empty())
            .then_some(Role::Category { values })
            .ok_or(ALL_MISSING)
    }
}
