//! How the user's columns become a fit's.

use super::{Bound, Row, RowBuffer, Scaling};

/// Stands for the fit's column where it has none.
pub(super) const DROPPED: u32 = u32::MAX;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Recoding {
    /// The user's column behind each of the fit's, rising. `None` keeps them all.
    pub kept: Option<Vec<u32>>,
    /// By the user's column. `None` leaves the values as they are.
    pub scaling: Option<Scaling>,
}

impl Recoding {
    /// Clamps to `bounds` and subtracts `offset`, and nothing else.
    pub fn centring(offset: &[f64], bounds: &[Bound]) -> Self {
        let changes = !bounds.is_empty() || offset.iter().any(|&offset| offset != 0.0);
        Self {
            kept: None,
            scaling: changes.then(|| Scaling::centring(offset, bounds)),
        }
    }

    pub fn bounds(&self) -> &[Bound] {
        self.scaling.as_ref().map_or(&[], |scaling| &scaling.bounds)
    }

    /// The user's column behind one of the fit's.
    pub fn source(&self, column: usize) -> usize {
        self.kept
            .as_ref()
            .map_or(column, |kept| kept[column] as usize)
    }

    /// The user's weight over the fit's, for one of the fit's columns.
    pub fn gain(&self, column: usize) -> f64 {
        self.scaling
            .as_ref()
            .map_or(1.0, |scaling| scaling.gain[self.source(column)])
    }

    pub fn offset(&self, column: usize) -> f64 {
        self.scaling
            .as_ref()
            .map_or(0.0, |scaling| scaling.offset[self.source(column)])
    }

    /// The factors on the fit's gradient by a column's weight, and by the bias, that give the
    /// gradient by the user's weight, which is `stretch` times larger. `columns` stands for the bias.
    pub fn slope_factors(&self, column: usize, columns: usize, stretch: f64) -> (f64, f64) {
        match column < columns {
            true if self.gain(column) == 0.0 => (0.0, self.offset(column) / stretch),
            true => (
                1.0 / self.gain(column) / stretch,
                self.offset(column) / stretch,
            ),
            false => (1.0 / stretch, 0.0),
        }
    }

    /// The offset of each of the user's `columns`.
    pub fn offsets(&self, columns: usize) -> Vec<f64> {
        self.scaling
            .as_ref()
            .map_or_else(|| vec![0.0; columns], |scaling| scaling.offset.clone())
    }

    /// For each of the user's `columns`, the fit's column or `DROPPED`.
    pub(super) fn targets(&self, columns: usize) -> Option<Vec<u32>> {
        let kept = self.kept.as_ref()?;
        let mut targets = vec![DROPPED; columns];
        kept.iter()
            .zip(0..)
            .for_each(|(&source, target)| targets[source as usize] = target);
        Some(targets)
    }
}

/// A [`Recoding`], ready for sparse rows.
pub(super) struct Recoder {
    targets: Option<Vec<u32>>,
    scaling: Option<Scaling>,
    /// A zero for each column in which an absent entry does not stay zero.
    filled: Vec<(u32, f64)>,
}

impl Recoder {
    pub fn new(recoding: &Recoding, columns: usize) -> Self {
        let filled = recoding
            .scaling
            .iter()
            .flat_map(|scaling| (0..columns).filter(|&j| scaling.apply(j, 0.0) != 0.0));
        Self {
            targets: recoding.targets(columns),
            scaling: recoding.scaling.clone(),
            filled: filled.map(|j| (j as u32, 0.0)).collect(),
        }
    }

    /// The row in the fit's columns, in order and with repeated entries summed.
    pub fn recode<'b>(&self, row: Row, buffer: &'b mut RowBuffer) -> Row<'b> {
        let RowBuffer {
            entries,
            indices,
            values,
            ..
        } = buffer;
        entries.clear();
        entries.extend(row.iter().map(|(j, a)| (j as u32, f64::from(a))));
        entries.extend(&self.filled);
        entries.sort_by_key(|entry| entry.0);
        indices.clear();
        values.clear();
        for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
            let (j, sum) = (repeats[0].0, repeats.iter().map(|entry| entry.1).sum());
            let target = (self.targets.as_ref()).map_or(j, |targets| targets[j as usize]);
            if target != DROPPED {
                let scaled = |scaling: &Scaling| scaling.apply(j as usize, sum);
                indices.push(target);
                values.push(self.scaling.as_ref().map_or(sum, scaled) as f32);
            }
        }
        Row { indices, values }
    }
}
