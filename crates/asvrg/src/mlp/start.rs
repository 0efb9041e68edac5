//! Where a network's fit begins.

use super::network::Network;
use super::objective::MlpObjective;
use super::subspace::{RANK, Subspace};
use super::units::Units;
use crate::objective::FiniteSum;
use crate::parallel::Team;
use crate::random::Stream;
use crate::real::Aligned;
use crate::solver::{DenseEngine, Ledger, Setup, run};
use crate::{Matrix, Monitor, Result, Step};

/// The most terms that the warm start projects.
const MOST_TERMS: usize = 100_000;
/// The times that it visits them. It also takes a rest of the budget too small to be of use.
const VISITS: f64 = 3.0;

/// Random weights or, where `auto` finds that it pays, weights trained in the inputs' [`Subspace`].
pub(super) fn starting_point(
    full: &MlpObjective<f32>,
    setup: &Setup,
    team: &Team,
    monitor: &mut Monitor,
    ledger: &mut Ledger,
) -> Result<Aligned<f32>> {
    let key = setup.key.stream(Stream::Subspace);
    let free_hand = setup.is_auto()
        && setup.options.step == Step::Measured
        && setup.options.warm_passes.is_none();
    let Some(subspace) = free_hand
        .then(|| Subspace::find(full, key, team))
        .transpose()?
        .flatten()
    else {
        return Ok(random_weights(
            full.network,
            full.units,
            full.energy(),
            setup,
        ));
    };
    let n = full.terms();
    let count = n
        .min(MOST_TERMS)
        .min((setup.pass_limit * n as f64).ceil() as usize);
    let visit = count as f64 / n as f64;
    let passes = if setup.pass_limit <= (VISITS + 1.0) * visit {
        setup.pass_limit
    } else {
        VISITS * visit
    };
    let mut terms = if count == n {
        (0..n).collect()
    } else {
        key.child(0).sample(count, n)
    };
    terms.sort_unstable();
    let projections = subspace.project(full, &terms, team)?;

    let network = full.network.with_inputs(RANK);
    let mut narrow = full.for_network(&network);
    narrow.project(&terms, Matrix::new(&projections, RANK)?);
    (narrow.dropout, narrow.penalties) = (full.dropout, full.penalties.clone());
    if let Some(first) = narrow.penalties.first_mut() {
        *first = subspace.penalties(first);
    }
    let mut stage = setup.stage(count, passes);
    // An update has less overhead to outweigh here.
    if setup.options.batch.is_none() && stage.batch >= 128 {
        stage.batch /= 2;
    }
    let mut x = random_weights(&network, full.units, narrow.energy(), &stage);
    let mut engine = DenseEngine::new(&mut narrow, None, &stage, team, monitor.cancel)?;
    run(&mut engine, &mut x, &stage, monitor, ledger)?;
    Ok(subspace.lift(&network, &x, full.network))
}

/// Uniform random weights around the best constant model: for the textbook solvers those of
/// Glorot and Bengio (2010), and for `auto` ones that suit the activation and `energy`, a row's
/// mean squared length.
pub(super) fn random_weights(
    network: &Network,
    units: &Units,
    energy: f64,
    setup: &Setup,
) -> Aligned<f32> {
    let mut x = units.constant_model(network);
    for (l, layer) in network.layers.iter().enumerate() {
        let is_last = l + 1 == network.layers.len();
        let (fan_in, gain) = (layer.inputs as f64, network.activation.gain());
        let variance = match l {
            _ if !setup.is_auto() => 2.0 / (fan_in + layer.outputs as f64),
            // Small, because training never removes what lies along the inputs' weak directions.
            0 => 0.05 * gain / energy.max(1.0),
            _ if is_last => 1.0 / fan_in,
            _ => gain / fan_in,
        };
        let bound = (3.0 * variance).sqrt();
        let key = setup.key.stream(Stream::Initialisation).child(l as u64);
        for input in 0..layer.inputs {
            for (j, weight) in x[layer.row(input)].iter_mut().enumerate() {
                let spread = if is_last {
                    units.targets.spread[j]
                } else {
                    1.0
                };
                // Numbered without the padding, which differs between processors.
                let draw = key.child((input * layer.outputs + j) as u64).symmetric();
                *weight = (spread * bound * draw) as f32;
            }
        }
    }
    x
}
