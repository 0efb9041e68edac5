//! The best items for a user, by a model of matrix factorization.

use std::path::Path;

use asvrg::{Csr, Rows};

use crate::data_file::Data;
use crate::encoder::position;
use crate::error::{Error, Result};
use crate::lineup::Lineup;
use crate::matching::FeatureReader;
use crate::model_file::ModelFile;
use crate::options::ReadOptions;
use crate::schema::{Pair, Role};
use crate::table::canonical;

/// A model of users and items, applied to one user.
pub struct Recommender<'a> {
    file: &'a ModelFile,
    user: &'a str,
    users: Ids<'a>,
    items: Ids<'a>,
    excluded: Vec<bool>,
}

/// A column of ids.
struct Ids<'a> {
    values: &'a [String],
    /// Its position among the feature columns.
    rank: usize,
    first_feature: usize,
}

impl<'a> Recommender<'a> {
    /// `None` unless the model is one of matrix factorization, with a single rating.
    pub fn new(file: &'a ModelFile, user: &'a str) -> Option<Self> {
        let input = &file.schema.input;
        let ids = |column: usize| {
            let before = input.columns[..column].iter().map(|column| &column.role);
            let Role::Category { values } = &input.columns[column].role else {
                return None;
            };
            Some(Ids {
                values,
                rank: before.clone().filter(|role| role.is_feature()).count(),
                first_feature: before.map(Role::width).sum(),
            })
        };
        let Pair {
            user: users,
            item: items,
        } = input.pair.filter(|_| file.model.outputs() == 1)?;
        let (users, items) = (ids(users)?, ids(items)?);
        Some(Self {
            file,
            user: user.trim(),
            excluded: vec![false; items.values.len()],
            users,
            items,
        })
    }

    /// Whether training saw the user. If not, items are ranked by their own biases.
    pub fn knows_user(&self) -> bool {
        position(self.users.values, self.user).is_some()
    }

    /// Leaves out the items that the user has in a file of ratings, and returns how many are out.
    ///
    /// # Errors
    /// If the file cannot be read, or lacks the users or the items.
    pub fn exclude(&mut self, ratings: &Path, options: &ReadOptions) -> Result<usize> {
        let (input, user) = (&self.file.schema.input, canonical(self.user));
        let mut reader = FeatureReader::open(ratings, options, input)?;
        // Ids are compared as text, because the user may be new to the model.
        while let Some(data) = reader.next_data()? {
            let Data::Table(table) = data else {
                let problem = "ids cannot be read from a converted file; give the original one";
                return Err(Error::content(ratings, problem));
            };
            let columns = Lineup::new(&table, input, &[])?.features()?;
            let pairs = table
                .cells(columns[self.users.rank])
                .zip(table.cells(columns[self.items.rank]));
            for (_, item) in pairs.filter(|(id, _)| canonical(id) == user) {
                if let Some(item) = position(self.items.values, item) {
                    self.excluded[item] = true;
                }
            }
        }
        Ok(self.excluded.iter().filter(|&&excluded| excluded).count())
    }

    /// Up to `count` items with their predicted ratings, the best first.
    ///
    /// # Errors
    /// If the library cannot predict them.
    pub fn top(&self, count: usize) -> Result<Vec<(&'a str, f64)>> {
        let user =
            position(self.users.values, self.user).map(|user| self.users.first_feature + user);
        let items = || (0..self.excluded.len()).filter(|&item| !self.excluded[item]);
        let (mut offsets, mut indices) = (vec![0], Vec::new());
        for item in items() {
            indices.extend(
                user.into_iter()
                    .chain([self.items.first_feature + item])
                    .map(|feature| feature as u32),
            );
            offsets.push(indices.len() as u64);
        }
        let ones = vec![1.0; indices.len()];
        let ratings = Csr::new(&offsets, &indices, &ones, self.file.model.inputs())
            .and_then(|rows| self.file.model.predict(Rows::Sparse(rows), None))
            .map_err(Error::Library)?;
        let mut ranked: Vec<_> = items()
            .map(|item| &*self.items.values[item])
            .zip(ratings)
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.truncate(count);
        Ok(ranked)
    }
}
