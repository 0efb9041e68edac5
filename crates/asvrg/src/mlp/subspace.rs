//! A warm start in the inputs' leading principal directions.
//!
//! Images and other wide, correlated rows keep most of their energy in a few directions, and early
//! training learns little else. So the first passes train the same network with its first layer
//! confined to those, W = U·A, on rows projected once. Such a pass costs a fraction of a full one.

use nalgebra::{DMatrix, DVector};

use super::Activation;
use super::network::Network;
use super::objective::MlpObjective;
use super::pass::Pass;
use crate::Result;
use crate::kernel::Block;
use crate::objective::{Batch, FiniteSum};
use crate::parallel::Team;
use crate::precondition::{Image, Spectrum};
use crate::random::Key;
use crate::real::{Aligned, Real, zeros};

pub(super) const RANK: usize = 64;
/// Rows that the directions are found from.
const SAMPLE: usize = 1024;
/// The least share of the inputs' energy that they must hold.
const LEAST_EXPLAINED: f64 = 0.7;
/// The most linear signal about the target outside them, relative to that inside.
const MOST_MISSED: f64 = 0.35;

pub(super) struct Subspace {
    /// (inputs + 1) × RANK: U, with columns scaled so that the projections are white.
    projection: DMatrix<f64>,
}

impl Subspace {
    /// The subspace of `full`'s inputs, if training in it is both much cheaper and about as good.
    pub fn find(full: &MlpObjective<f32>, key: Key, team: &Team) -> Result<Option<Self>> {
        let (network, terms) = (full.network, full.terms());
        let first = network.first();
        let wide = first.inputs >= 4 * RANK && first.outputs >= RANK / 2;
        if !(wide && network.layers.len() > 1 && terms >= 4 * SAMPLE) {
            return Ok(None);
        }
        let sample = key.sample(3 * SAMPLE, terms);
        let (sample, unseen) = sample.split_at(SAMPLE);
        let blocks = team.split(SAMPLE, |part| {
            let mut block = Block::<f32>::zeros(part.len(), first.inputs + 1);
            full.reader.fill(
                &mut block,
                sample[part.clone()].iter().map(|&term| full.row(term)),
            );
            (block, part.len())
        })?;
        let mut spectrum = Spectrum::new(first.inputs + 1, RANK, key);
        for _ in 0..2 {
            let images = team.run(&blocks, |_, (block, rows)| {
                spectrum.image(block.view(*rows))
            })?;
            if let Some(image) = images.into_iter().reduce(Image::merge) {
                spectrum.absorb(image, 1.0);
            }
        }
        let (basis, values) = (spectrum.basis(), spectrum.damped_values());
        if spectrum.explained() < LEAST_EXPLAINED
            || !(0.0..MOST_MISSED).contains(&missed_signal(full, unseen, basis, &values, team)?)
        {
            return Ok(None);
        }
        let mut projection = basis.clone();
        projection
            .column_iter_mut()
            .zip(&values)
            .for_each(|(mut column, value)| column /= value.sqrt());
        Ok(Some(Self { projection }))
    }

    /// The projections of `terms`, RANK numbers each.
    pub fn project(
        &self,
        full: &MlpObjective<f32>,
        terms: &[usize],
        team: &Team,
    ) -> Result<Vec<f32>> {
        let network =
            Network::new::<f32>(&[full.network.first().inputs, RANK], Activation::Identity);
        let mut weights = zeros(network.dimension());
        store(&self.projection, &network, &mut weights);
        let mut projections = vec![0.0; terms.len() * RANK];
        let share = terms.len().div_ceil(team.threads());
        team.run(
            terms
                .chunks(share)
                .zip(projections.chunks_mut(share * RANK)),
            |_, (terms, out)| {
                let mut pass = Pass::new(&network, full.density, terms.len());
                let tile = pass.capacity();
                for (terms, out) in terms.chunks(tile).zip(out.chunks_mut(tile * RANK)) {
                    pass.load(&full.reader, terms.iter().map(|&term| full.row(term)));
                    pass.forward(&network, &weights, None, None);
                    out.copy_from_slice(pass.scores().flat(terms.len()));
                }
            },
        )?;
        Ok(projections)
    }

    /// The penalty on each row of A that stands for `penalties` on the rows of W.
    pub fn penalties(&self, penalties: &[f32]) -> Vec<f32> {
        let of_column = |j| {
            self.projection
                .column(j)
                .iter()
                .zip(penalties)
                .map(|(u, p)| u * u * p.wide())
                .sum::<f64>() as f32
        };
        (0..RANK).map(of_column).collect()
    }

    /// The parameters of `full` that compute what `narrow` does at x.
    pub fn lift(&self, narrow: &Network, x: &[f32], full: &Network) -> Aligned<f32> {
        let inner = load(narrow, x);
        let mut first = &self.projection * inner.rows(0, RANK);
        let mut bias = first.row_mut(full.first().inputs);
        bias += inner.row(RANK);
        let mut lifted = zeros(full.dimension());
        store(&first, full, &mut lifted);
        lifted[full.first().range().end..].copy_from_slice(&x[narrow.first().range().end..]);
        lifted
    }
}

/// What one whitened step of a linear model would gain outside the subspace, over its gain inside.
/// The product of two samples' gradients is free of the noise that a square would hold.
fn missed_signal(
    full: &MlpObjective<f32>,
    terms: &[usize],
    basis: &DMatrix<f64>,
    values: &DVector<f64>,
    team: &Team,
) -> Result<f64> {
    let widths = [full.network.first().inputs, full.network.last().outputs];
    let network = Network::new::<f32>(&widths, Activation::Identity);
    let (linear, x) = (
        full.for_network(&network),
        full.units.constant_model(&network),
    );
    let halves = team.split(2, |halves| {
        let gradients = halves.map(|half| {
            let batch = Batch {
                terms: &terms[half * SAMPLE..][..SAMPLE],
                noise: 0,
            };
            let mut gradient = zeros(x.len());
            linear.gradient(&x, batch, &mut gradient, &mut linear.scratch());
            let gradient = load(&network, &gradient);
            ((gradient.transpose() * basis).transpose(), gradient)
        });
        gradients.collect::<Vec<_>>()
    })?;
    let halves = halves.concat();
    let along = halves[0].0.component_mul(&halves[1].0).column_sum();
    let outside = (halves[0].1.dot(&halves[1].1) - along.sum()) / values.min();
    Ok(outside.abs() / along.component_div(values).sum())
}

/// The first layer of x.
fn load(network: &Network, x: &[f32]) -> DMatrix<f64> {
    let first = network.first();
    DMatrix::from_fn(first.inputs + 1, first.outputs, |i, j| {
        x[first.row(i).start + j].wide()
    })
}

fn store(layer: &DMatrix<f64>, network: &Network, x: &mut [f32]) {
    for (i, row) in layer.row_iter().enumerate() {
        x[network.first().row(i)]
            .iter_mut()
            .zip(row.iter())
            .for_each(|(x, &w)| *x = w as f32);
    }
}
