//! The network's training objective, fᵢ = weightᵢ·lossᵢ + Σ λw²/2, as a finite sum.

use std::ops::Range;
use std::sync::Arc;

use super::activation::{Activation, Dropout};
use super::network::Network;
use super::pass::{Pass, Transposed};
use super::selection::Selection;
use super::units::Units;
use crate::data::{Matrix, Reader, Responses, Scaling, Targets, Terms};
use crate::kernel::{Block, dot, vectorized};
use crate::loss::Loss;
use crate::objective::{Batch, FiniteSum, Snapshot};
use crate::precondition::Whitener;
use crate::random::Key;
use crate::real::{Aligned, Real, zeros};

/// Samples after which the first layer's preconditioner is fixed: its inputs never change.
const FIRST_LAYER_SAMPLES: u32 = 8;

/// Directions that a layer's preconditioner damps one by one.
const RANK: usize = 16;

pub(super) struct MlpObjective<'a, T> {
    pub network: &'a Network,
    pub units: &'a Units,
    pub reader: Reader<'a>,
    /// Whether the reader has one row for each term, already whitened.
    projected: bool,
    responses: Arc<Responses<T>>,
    terms: Terms,
    loss: Loss,
    /// The share of the inputs that are not zero, and their mean square.
    pub density: f64,
    mean_square: f64,
    /// For the user's network, even in a warm start's smaller one.
    terms_per_parameter: f64,
    pub dropout: f64,
    /// λ for the weights from each input of each layer. Empty without a penalty.
    pub penalties: Vec<Vec<T>>,
    /// One for each layer, once `adapt` has been called.
    whiteners: Vec<Whitener<T>>,
}

pub(super) struct Scratch<T> {
    pass: Pass<T>,
    transposed: Transposed<T>,
    selection: Selection<T>,
    whitening: Aligned<T>,
}

impl<'a, T: Real> MlpObjective<'a, T> {
    /// The mean loss alone, with no penalty or dropout.
    pub fn new(
        network: &'a Network,
        units: &'a Units,
        (rows, targets): (Matrix<'a>, &Targets),
        terms: Terms,
    ) -> Self {
        let reader = Reader::new(rows, &units.inputs);
        let (density, mean_square) = reader.survey();
        Self {
            terms_per_parameter: terms.len() as f64 / network.dimension() as f64,
            network,
            units,
            reader,
            projected: false,
            responses: Arc::new(Responses::new(targets, &units.targets)),
            terms,
            loss: targets.loss(),
            density,
            mean_square,
            dropout: 0.0,
            penalties: Vec::new(),
            whiteners: Vec::new(),
        }
    }

    /// For terms that are only some of `all_terms`.
    pub fn part_of(self, all_terms: usize) -> Self {
        Self {
            terms_per_parameter: all_terms as f64 / self.network.dimension() as f64,
            ..self
        }
    }

    /// The same mean loss for another network.
    pub fn for_network<'b>(&self, network: &'b Network) -> MlpObjective<'b, T>
    where
        'a: 'b,
    {
        MlpObjective {
            network,
            reader: self.reader.clone(),
            responses: self.responses.clone(),
            terms: self.terms.clone(),
            dropout: 0.0,
            penalties: Vec::new(),
            whiteners: Vec::new(),
            ..*self
        }
    }

    /// Keeps only `terms`, and reads their inputs from `projections`, one row each.
    pub fn project(&mut self, terms: &[usize], projections: Matrix<'a>) {
        self.terms = self.terms.select(terms);
        self.reader = Reader::new(projections, &Scaling::identity(projections.columns()));
        (self.density, self.mean_square) = self.reader.survey();
        self.projected = true;
    }

    /// A row's mean squared length.
    pub fn energy(&self) -> f64 {
        self.mean_square * self.network.first().inputs as f64
    }

    /// The reader's row for a term.
    pub fn row(&self, term: usize) -> usize {
        if self.projected {
            term
        } else {
            self.terms.get(term).0
        }
    }

    fn make_whiteners(&mut self, key: Key) {
        if self.whiteners.is_empty() {
            let whiteners = self.network.layers.iter().enumerate().map(|(l, layer)| {
                let penalties = self.penalties.get(l).into_iter().flatten();
                let ridge = penalties.fold(0.0, |most, penalty| penalty.wide().max(most));
                Whitener::new(layer.inputs + 1, RANK, ridge, key.child(l as u64))
                    .for_terms_per_parameter(self.terms_per_parameter)
            });
            self.whiteners = whiteners.collect();
        }
    }

    fn masks<'b>(&self, Batch { terms, noise }: Batch<'b>) -> Option<Dropout<'b>> {
        (self.dropout > 0.0).then_some(Dropout {
            rate: self.dropout,
            noise: Key(noise),
            terms,
        })
    }

    /// Loads a tile and runs it forward.
    fn forward(&self, x: &[T], tile: Batch, pass: &mut Pass<T>) {
        pass.load(&self.reader, tile.terms.iter().map(|&term| self.row(term)));
        pass.forward(self.network, x, self.masks(tile), None);
    }

    /// The mean loss over the batch. `each_tile` finds the derivatives of that mean by the tile's
    /// scores in the pass.
    fn mean_loss(
        &self,
        x: &[T],
        batch: Batch,
        pass: &mut Pass<T>,
        mut each_tile: impl FnMut(Batch, &mut Pass<T>),
    ) -> f64 {
        let size = batch.terms.len();
        let mut sum = 0.0;
        for terms in batch
            .terms
            .chunks(size.div_ceil(size.div_ceil(pass.capacity())))
        {
            self.forward(x, Batch { terms, ..batch }, pass);
            let rows = terms.iter().map(|&term| self.terms.get(term));
            sum += pass.differentiate(self.loss, &self.responses, rows, 1.0 / size as f64);
            each_tile(Batch { terms, ..batch }, pass);
        }
        sum / size as f64
    }

    /// As `mean_loss`, with the derivatives carried back through every layer.
    fn backpropagate(
        &self,
        x: &[T],
        batch: Batch,
        Scratch {
            pass, transposed, ..
        }: &mut Scratch<T>,
        mut each_tile: impl FnMut(&[usize], &mut Pass<T>),
    ) -> f64 {
        transposed.fill(self.network, x);
        self.mean_loss(x, batch, pass, |tile, pass| {
            pass.backward(self.network, transposed, self.masks(tile));
            each_tile(tile.terms, pass);
        })
    }

    /// The penalty at x. Overwrites `gradient`, if given, with the penalty's gradient at x, less
    /// that at `snapshot`.
    fn penalty(&self, x: &[T], snapshot: Option<&[T]>, mut gradient: Option<&mut [T]>) -> f64 {
        if self.penalties.is_empty() {
            gradient.unwrap_or_default().fill(T::zero());
            return 0.0;
        }
        let mut sum = 0.0;
        vectorized(
            #[inline(always)]
            || {
                for (layer, penalties) in self.network.layers.iter().zip(&self.penalties) {
                    let starts = layer.range().step_by(layer.stride);
                    // Biases are free.
                    for (start, &penalty) in starts.zip(penalties.iter().chain(&[T::zero()])) {
                        let row = start..start + layer.stride;
                        let weights = &x[row.clone()];
                        sum += penalty.wide() * dot(weights, weights);
                        let Some(gradient) = &mut gradient else {
                            continue;
                        };
                        let pairs = gradient[row.clone()].iter_mut().zip(weights);
                        match snapshot {
                            None => pairs.for_each(|(g, &w)| *g = penalty * w),
                            Some(old) => pairs
                                .zip(&old[row])
                                .for_each(|((g, &w), &old)| *g = penalty * (w - old)),
                        }
                    }
                }
            },
        );
        sum / 2.0
    }
}

/// A term's memo is its row of each of these: the deltas of every layer, then the inputs of every
/// layer but the first. Each comes with the factor that the memo holds it at, which frees the
/// deltas of the size of their batch.
fn remembered<T: Real>(
    pass: &mut Pass<T>,
    delta_factor: T,
) -> impl Iterator<Item = (&mut Block<T>, T)> {
    let deltas = pass
        .deltas
        .iter_mut()
        .map(move |block| (block, delta_factor));
    deltas.chain(pass.inputs[1..].iter_mut().map(|block| (block, T::one())))
}

impl<T: Real> FiniteSum for MlpObjective<'_, T> {
    type Real = T;
    type Scratch = Scratch<T>;

    fn terms(&self) -> usize {
        self.terms.len()
    }

    fn dimension(&self) -> usize {
        self.network.dimension()
    }

    fn scratch(&self) -> Scratch<T> {
        let widest = self
            .network
            .layers
            .iter()
            .map(|layer| layer.stride)
            .max()
            .unwrap_or(0);
        let pass = || Pass::new(self.network, self.density, self.terms.len());
        Scratch {
            pass: pass(),
            transposed: Transposed::new(self.network),
            selection: Selection::new(pass()),
            whitening: zeros(RANK * widest),
        }
    }

    fn gradient(&self, x: &[T], batch: Batch, gradient: &mut [T], scratch: &mut Scratch<T>) -> f64 {
        self.gradient_with_memo(x, batch, gradient, &mut [], scratch)
    }

    fn value(&self, x: &[T], batch: Batch, scratch: &mut Scratch<T>) -> f64 {
        self.penalty(x, None, None) + self.mean_loss(x, batch, &mut scratch.pass, |_, _| {})
    }

    fn rough_gradient(
        &self,
        x: &[T],
        batch: Batch,
        gradient: &mut [T],
        scratch: &mut Scratch<T>,
    ) -> f64 {
        let Scratch {
            pass,
            transposed,
            selection,
            ..
        } = scratch;
        let penalty = self.penalty(x, None, Some(gradient));
        transposed.fill(self.network, x);
        let mut backward = |terms: &[usize], pass: &mut Pass<T>| {
            pass.backward(
                self.network,
                transposed,
                self.masks(Batch { terms, ..batch }),
            );
            pass.accumulate(self.network, 0, gradient);
        };
        let loss = self.mean_loss(x, batch, pass, |tile, pass| {
            selection.offer(tile, pass, &mut backward)
        });
        selection.flush(&mut backward);
        penalty + loss
    }

    fn is_smooth(&self) -> bool {
        let kinked = self.network.activation == Activation::Relu || self.dropout > 0.0;
        !kinked || self.network.layers.len() == 1
    }

    fn memo_len(&self) -> usize {
        let layers = &self.network.layers;
        let deltas: usize = layers.iter().map(|layer| layer.outputs).sum();
        deltas
            + layers[1..]
                .iter()
                .map(|layer| layer.inputs + 1)
                .sum::<usize>()
    }

    fn gradient_with_memo(
        &self,
        x: &[T],
        batch: Batch,
        gradient: &mut [T],
        memo: &mut [T],
        scratch: &mut Scratch<T>,
    ) -> f64 {
        let size = T::of(batch.terms.len() as f64);
        let mut memos = memo.chunks_exact_mut(self.memo_len());
        let penalty = self.penalty(x, None, Some(gradient));
        let loss = self.backpropagate(x, batch, scratch, |terms, pass| {
            pass.accumulate(self.network, 0, gradient);
            for (i, mut memo) in memos.by_ref().take(terms.len()).enumerate() {
                for (block, factor) in remembered(pass, size) {
                    let row = block.row(i);
                    let kept = memo.split_off_mut(..row.len()).unwrap_or_default();
                    kept.iter_mut()
                        .zip(row)
                        .for_each(|(kept, &value)| *kept = factor * value);
                }
            }
        });
        penalty + loss
    }

    /// The first layer's inputs are the same at both points, so its change is one product,
    /// Xᵀ(δ − δ̃). The other layers take two.
    fn gradient_change(
        &self,
        x: &[T],
        snapshot: Snapshot<T>,
        batch: Batch,
        change: &mut [T],
        scratch: &mut Scratch<T>,
    ) -> Option<f64> {
        let (memo_len, minus) = (self.memo_len(), T::of(-1.0 / batch.terms.len() as f64));
        let first_width = self.network.first().outputs;
        let penalty = self.penalty(x, Some(snapshot.x), Some(change));
        let loss = self.backpropagate(x, batch, scratch, |terms, pass| {
            pass.accumulate(self.network, 1, change);
            for (i, &term) in terms.iter().enumerate() {
                let (first, mut memo) =
                    snapshot.memo[term * memo_len..][..memo_len].split_at(first_width);
                pass.deltas[0]
                    .row_mut(i)
                    .iter_mut()
                    .zip(first)
                    .for_each(|(d, &old)| *d += minus * old);
                for (block, factor) in remembered(pass, minus).skip(1) {
                    let row = block.row_mut(i);
                    let kept = memo.split_off(..row.len()).unwrap_or_default();
                    row.iter_mut()
                        .zip(kept)
                        .for_each(|(value, &kept)| *value = factor * kept);
                }
            }
            pass.accumulate(self.network, 0, change);
        });
        Some(penalty + loss)
    }

    fn precondition(&self, direction: &mut [T], scratch: &mut Scratch<T>) {
        for (layer, whitener) in self.network.layers.iter().zip(&self.whiteners) {
            whitener.apply(
                &mut direction[layer.range()],
                layer.stride,
                &mut scratch.whitening,
            );
        }
    }

    fn layers(&self) -> Vec<Range<usize>> {
        self.network
            .layers
            .iter()
            .map(|layer| layer.range())
            .collect()
    }

    fn adapt(&mut self, x: &[T], sample: Batch, scratch: &mut Scratch<T>) {
        let layers = &self.network.layers;
        self.make_whiteners(Key(sample.noise));
        let skipped =
            usize::from(self.projected || self.whiteners[0].samples() >= FIRST_LAYER_SAMPLES);
        let (rows, pass) = (sample.terms.len(), &mut scratch.pass);
        let learners = &layers[skipped..];
        let mut inputs: Vec<_> = learners
            .iter()
            .map(|layer| Block::zeros(rows, layer.inputs + 1))
            .collect();
        let tile = pass.capacity();
        for (top, terms) in (0..).step_by(tile).zip(sample.terms.chunks(tile)) {
            self.forward(x, Batch { terms, ..sample }, pass);
            for (all, tile) in inputs.iter_mut().zip(&pass.inputs[skipped..]) {
                (0..terms.len()).for_each(|i| all.row_mut(top + i).copy_from_slice(tile.row(i)));
            }
        }
        for ((l, whitener), inputs) in self
            .whiteners
            .iter_mut()
            .enumerate()
            .skip(skipped)
            .zip(&inputs)
        {
            // Hidden inputs drift as the layers below them learn.
            whitener.learn(inputs.view(rows), if l == 0 { 0.0 } else { 0.8 });
        }
    }

    fn save(&self) -> Vec<f64> {
        self.whiteners.iter().flat_map(Whitener::save).collect()
    }

    fn restore(&mut self, mut saved: &[f64]) -> Option<()> {
        if !saved.is_empty() {
            self.make_whiteners(Key(0));
        }
        self.whiteners
            .iter_mut()
            .try_for_each(|whitener| whitener.restore(&mut saved))
    }

    fn reported_scale(&self) -> f64 {
        self.units.targets.loss_scale
    }

    fn reported_norm(&self, gradient: &[T]) -> f64 {
        self.units.gradient_norm(self.network, gradient)
    }
}
