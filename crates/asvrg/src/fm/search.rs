//! Choosing a factorization machine's penalties and training length by their validation loss.

use crate::Result;

/// A move must lower the loss by this share, or the search would chase noise.
const LEAST_GAIN: f64 = 3e-4;
/// The most moves in one direction.
const MOST_MOVES: usize = 8;

/// One way to train.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Recipe {
    /// n·λ for the linear weights and for the factors of the standardised problem: the precision
    /// of a normal prior, which unlike λ need not change with the number of rows.
    pub linear_prior: f64,
    pub factor_prior: f64,
    pub passes: f64,
    /// Without them the model is its biases alone.
    pub use_factors: bool,
}

/// A recipe, its validation loss, and the model that it gave.
type Best<M> = Option<(Recipe, f64, M)>;

/// Improves one setting at a time. `train` gives a recipe's loss and model, or `None` once the
/// budget is spent. The priors stay as they are unless `free_priors`.
pub(super) fn search<M>(
    start: Recipe,
    free_priors: bool,
    train: impl FnMut(Recipe) -> Result<Option<(f64, M)>>,
) -> Result<Best<M>> {
    let mut search = Search { train, best: None };
    search.attempt(start)?;
    if !free_priors {
        search.scale(|recipe| &mut recipe.passes, 2.0)?;
        return Ok(search.best);
    }
    let factored = search.best.take();
    search.attempt(Recipe {
        use_factors: false,
        ..start
    })?;
    search.scale(|recipe| &mut recipe.linear_prior, 3.0)?;
    let plain = std::mem::replace(&mut search.best, factored);
    search.scale(|recipe| &mut recipe.factor_prior, 1.5)?;
    search.scale(|recipe| &mut recipe.linear_prior, 3.0)?;
    search.scale(|recipe| &mut recipe.passes, 2.0)?;
    // Factors that earn nothing are left out.
    let earned = search
        .best
        .as_ref()
        .is_some_and(|best| beats(best.1, &plain));
    Ok(if earned { search.best } else { plain })
}

fn beats<M>(loss: f64, best: &Best<M>) -> bool {
    best.as_ref()
        .is_none_or(|best| loss < best.1 * (1.0 - LEAST_GAIN))
}

struct Search<F, M> {
    train: F,
    best: Best<M>,
}

impl<M, F: FnMut(Recipe) -> Result<Option<(f64, M)>>> Search<F, M> {
    /// Trains `recipe`, and keeps it if it is the best so far.
    fn attempt(&mut self, recipe: Recipe) -> Result<bool> {
        let Some((loss, model)) = (self.train)(recipe)?.filter(|trial| beats(trial.0, &self.best))
        else {
            return Ok(false);
        };
        self.best = Some((recipe, loss, model));
        Ok(true)
    }

    /// Multiplies one setting by `factor` while that helps or, if it never does, divides.
    fn scale(&mut self, setting: fn(&mut Recipe) -> &mut f64, factor: f64) -> Result<()> {
        for factor in [factor, 1.0 / factor] {
            let mut moves = 0;
            while let Some(mut recipe) = self
                .best
                .as_ref()
                .map(|best| best.0)
                .filter(|_| moves < MOST_MOVES)
            {
                *setting(&mut recipe) *= factor;
                if !self.attempt(recipe)? {
                    break;
                }
                moves += 1;
            }
            if moves > 0 {
                break;
            }
        }
        Ok(())
    }
}
