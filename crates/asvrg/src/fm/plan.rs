//! The runs that make up a fit: trials within the budget, and then one run on all rows.

use super::search::{Recipe, search};
use super::trainer::Trainer;
use crate::data::TargetScaling;
use crate::parallel::Access;
use crate::real::Aligned;
use crate::solver::{Ledger, Setup};
use crate::{Monitor, Report, Result, StopReason};

pub(super) struct Trial {
    pub recipe: Recipe,
    pub x: Aligned<f32>,
    /// On the validation rows.
    pub loss: f64,
    pub report: Report,
}

/// The best of several trials on so many `terms`, if the budget allows any.
pub(super) fn choose(
    terms: usize,
    free_priors: bool,
    setup: &Setup,
    monitor: &mut Monitor,
    ledger: &mut Ledger,
    mut attempt: impl FnMut(Recipe, &Setup, &mut Monitor, &mut Ledger) -> Result<Trial>,
) -> Result<Option<Trial>> {
    let (seconds, mut longest) = (monitor.cancel.seconds_left(), 0f64);
    let mut usual = Trainer::usual_recipe(terms);
    usual.passes = usual.passes.min(setup.pass_limit / 3.0);
    let best = search(usual, free_priors, |recipe| {
        // The final run, which takes about as long as a trial, must still have its turn.
        longest = longest.max(recipe.passes);
        let late =
            monitor.cancel.is_set() || monitor.cancel.seconds_left() < seconds.map(|all| all / 2.0);
        if late || ledger.passes + 2.0 * longest > setup.pass_limit + 1e-9 {
            return Ok(None);
        }
        let mut stage = one_cycle(&setup.stage(terms, ledger.passes + recipe.passes));
        // Trials must repeat, so that a resumed fit comes to the same choice.
        stage.access = Access::LockStep { torn: false };
        let trial = attempt(recipe, &stage, monitor, ledger)?;
        Ok((!monitor.cancel.is_set()).then_some((trial.loss, trial)))
    })?;
    Ok(best.map(|(_, _, trial)| trial))
}

/// The recipe and the stage of the run on all rows.
pub(super) fn last_run(best: Option<&Trial>, setup: &Setup, ledger: &Ledger) -> (Recipe, Setup) {
    let options = &setup.options;
    let mut recipe = best.map_or(Trainer::usual_recipe(setup.terms), |trial| trial.recipe);
    if best.is_none() {
        // A short run is held back by stopping early; a long one has only its penalty.
        let passes = options.passes.unwrap_or(recipe.passes);
        recipe.factor_prior *= (passes / 6.0).clamp(1.0, 1.5);
    }
    // With a tolerance and nothing to validate on, it trains until the objective is flat.
    let planned = setup.is_auto() && (best.is_some() || options.tol.is_none_or(|tol| tol == 0.0));
    let mut last = if planned {
        one_cycle(setup)
    } else {
        setup.clone()
    };
    if planned && (best.is_some() || options.passes.is_none()) {
        last.stage_limit = setup.pass_limit.min(ledger.passes + recipe.passes);
    }
    (recipe, last)
}

/// Turns the outcome of the `last` run into that of the fit.
pub(super) fn conclude(
    (x, report): (&mut Aligned<f32>, &mut Report),
    best: Option<Trial>,
    last: &Setup,
    scaling: &TargetScaling,
    cut_short: bool,
) {
    if report.stop_reason == StopReason::PassLimit && last.stage_limit < last.pass_limit {
        report.stop_reason = StopReason::EarlyStopping;
    }
    let Some(trial) = best else { return };
    report.validation_loss = Some(trial.loss * scaling.loss_scale);
    // A finished trial beats a final run that was cut short.
    if cut_short {
        *x = trial.x;
        report.objective = trial.report.objective;
        report.gradient_norm = trial.report.gradient_norm;
    }
}

/// The same stage, annealed once over all its passes.
fn one_cycle(setup: &Setup) -> Setup {
    let mut setup = setup.clone();
    (setup.options.tol, setup.options.warm_passes) = (Some(0.0), None);
    setup
}
