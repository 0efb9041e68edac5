//! The forward and backward pass over one tile of rows.

use super::activation::Dropout;
use super::network::Network;
use crate::Loss;
use crate::data::{Reader, Responses};
use crate::kernel::{Block, Mode, Pattern, View, masked_product, product, transpose, vectorized};
use crate::real::Real;

/// Below this share of non-zero inputs, skipping the zeros is faster.
const SPARSE_BELOW: f64 = 0.4;
/// Rows in a dense tile.
const TILE: usize = 128;

/// One thread's buffers for a tile.
pub(super) struct Pass<T> {
    /// The rows now loaded, and the most that fit.
    rows: usize,
    capacity: usize,
    /// Each layer's inputs and a constant 1: rows × (inputs + 1).
    pub inputs: Vec<Block<T>>,
    /// The derivatives by each layer's outputs: rows × outputs. After the forward pass the last
    /// holds the scores.
    pub deltas: Vec<Block<T>>,
    /// The non-zeros of the first layer's inputs, if it pays to know them.
    pattern: Option<Pattern>,
}

impl<T: Real> Pass<T> {
    /// Buffers for tiles of at most `most_rows` rows with the given share of non-zeros.
    pub fn new(network: &Network, density: f64, most_rows: usize) -> Self {
        let first = network.first();
        // A narrow layer leaves too little work for each non-zero to repay finding it.
        let sparse = density < SPARSE_BELOW && first.inputs >= 64 && first.outputs >= 32;
        let capacity = if sparse { Pattern::ROWS } else { TILE }.min(most_rows);
        let layers = || network.layers.iter();
        Self {
            rows: 0,
            capacity,
            inputs: layers()
                .map(|layer| Block::zeros(capacity, layer.inputs + 1))
                .collect(),
            deltas: layers()
                .map(|layer| Block::zeros(capacity, layer.outputs))
                .collect(),
            pattern: sparse.then(|| Pattern::new(first.inputs + 1)),
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn load(&mut self, reader: &Reader, rows: impl ExactSizeIterator<Item = usize>) {
        self.rows = rows.len();
        reader.fill(&mut self.inputs[0], rows);
        self.find_pattern();
    }

    pub fn find_pattern(&mut self) {
        if let Some(pattern) = &mut self.pattern {
            pattern.find(self.inputs[0].view(self.rows));
        }
    }

    /// Makes `source`'s row `from`, as the forward pass left it, the last row here, at index `to`.
    /// Its derivatives are multiplied by `factor`.
    pub fn adopt(&mut self, to: usize, source: &mut Self, from: usize, factor: T) {
        self.rows = to + 1;
        for (inputs, source) in self.inputs.iter_mut().zip(&source.inputs) {
            inputs.row_mut(to).copy_from_slice(source.row(from));
        }
        let pairs = self
            .scores()
            .row_mut(to)
            .iter_mut()
            .zip(source.scores().row(from));
        pairs.for_each(|(delta, &source)| *delta = factor * source);
    }

    /// For a network with no inputs of its own: takes `rows` rows, each only the constant 1.
    pub fn load_constants(&mut self, rows: usize) {
        self.rows = rows;
        (0..rows).for_each(|i| self.inputs[0].row_mut(i)[0] = T::one());
    }

    /// Fills every layer's inputs, and the scores. `pooled` is added to the first layer's outputs.
    pub fn forward(
        &mut self,
        network: &Network,
        x: &[T],
        dropout: Option<Dropout>,
        pooled: Option<&[T]>,
    ) {
        let rows = self.rows;
        for (l, layer) in network.layers.iter().enumerate() {
            let (earlier, later) = self.inputs.split_at_mut(l + 1);
            let hidden = !later.is_empty();
            let next = later.first_mut().unwrap_or(&mut self.deltas[l]);
            let (c, a, b) = (next.view_mut(rows), earlier[l].view(rows), layer.view(x));
            match self.pattern.as_ref().filter(|_| l == 0) {
                Some(pattern) => masked_product(c, a, pattern.plain(), b, Mode::Overwrite),
                None => product(c, a, b, Mode::Overwrite),
            }
            for (i, pooled) in pooled
                .filter(|_| l == 0)
                .unwrap_or_default()
                .chunks_exact(layer.stride)
                .enumerate()
            {
                next.row_mut(i)
                    .iter_mut()
                    .zip(pooled)
                    .for_each(|(z, &sum)| *z += sum);
            }
            if hidden {
                vectorized(
                    #[inline(always)]
                    || {
                        network.activation.apply(next.flat_mut(rows));
                        for i in 0..rows {
                            if let Some(dropout) = &dropout {
                                dropout.apply(l, i, next.row_mut(i));
                            }
                            next.row_mut(i)[layer.outputs] = T::one();
                        }
                    },
                );
            }
        }
    }

    /// The scores after [`forward`](Self::forward), which the caller turns into their derivatives.
    pub fn scores(&mut self) -> &mut Block<T> {
        let last = self.deltas.len() - 1;
        &mut self.deltas[last]
    }

    /// Returns the weighted sum of the losses of the loaded rows, given each one's index and weight.
    /// Replaces the scores by the derivatives of that sum times `factor`.
    pub fn differentiate(
        &mut self,
        loss: Loss,
        responses: &Responses<T>,
        rows: impl Iterator<Item = (usize, f64)>,
        factor: f64,
    ) -> f64 {
        let (scores, mut sum) = (self.scores(), 0.0);
        vectorized(
            #[inline(always)]
            || {
                for (i, (row, weight)) in rows.enumerate() {
                    sum += weight
                        * loss.differentiate(
                            scores.row_mut(i),
                            responses.get(row),
                            T::of(weight * factor),
                        );
                }
            },
        );
        sum
    }

    /// Carries the last layer's deltas back to the first.
    pub fn backward(
        &mut self,
        network: &Network,
        transposed: &Transposed<T>,
        dropout: Option<Dropout>,
    ) {
        let rows = self.rows;
        let unscale = T::of(1.0 - dropout.map_or(0.0, |dropout| dropout.rate));
        for (l, layer) in network.layers.iter().enumerate().skip(1).rev() {
            let (earlier, later) = self.deltas.split_at_mut(l);
            let (deltas, outputs) = (&mut earlier[l - 1], &self.inputs[l]);
            let weights = transposed.0[l - 1].view(layer.outputs);
            product(
                deltas.view_mut(rows),
                later[0].view(rows),
                weights,
                Mode::Overwrite,
            );
            vectorized(
                #[inline(always)]
                || {
                    // Whole registers: the deltas' padding is zero, and stays so.
                    let (stride, output_stride) = (deltas.stride(), outputs.stride());
                    let outputs = outputs.flat(rows).chunks_exact(output_stride);
                    let pairs = deltas.flat_mut(rows).chunks_exact_mut(stride).zip(outputs);
                    for (i, (deltas, outputs)) in pairs.enumerate() {
                        network.activation.chain(deltas, outputs, unscale);
                        if let Some(dropout) = &dropout {
                            dropout.apply(l - 1, i, deltas);
                        }
                    }
                },
            );
        }
    }

    /// Adds inputsᵀ·deltas to the gradient of each layer from `first_layer` on.
    pub fn accumulate(&self, network: &Network, first_layer: usize, gradient: &mut [T]) {
        for (l, layer) in network.layers.iter().enumerate().skip(first_layer) {
            let (a, b) = (
                self.inputs[l].view(self.rows).transposed(),
                self.deltas[l].view(self.rows),
            );
            match self.pattern.as_ref().filter(|_| l == 0) {
                Some(pattern) => masked_product(
                    layer.view_mut(gradient),
                    a,
                    pattern.transposed(),
                    b,
                    Mode::Add,
                ),
                None => product(layer.view_mut(gradient), a, b, Mode::Add),
            }
        }
    }
}

/// The weights of every layer but the first as the backward pass needs them: outputs × inputs.
pub(super) struct Transposed<T>(Vec<Block<T>>);

impl<T: Real> Transposed<T> {
    pub fn new(network: &Network) -> Self {
        Self(
            network.layers[1..]
                .iter()
                .map(|layer| Block::zeros(layer.outputs, layer.inputs))
                .collect(),
        )
    }

    pub fn fill(&mut self, network: &Network, x: &[T]) {
        for (layer, target) in network.layers[1..].iter().zip(&mut self.0) {
            let weights = View::new(&x[layer.weights()], layer.outputs, layer.stride);
            transpose(target.view_mut(layer.outputs), weights);
        }
    }
}
