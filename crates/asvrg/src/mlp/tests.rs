//! The objective's gradients, in f64, against finite differences and against each other.

use super::network::Network;
use super::objective::MlpObjective;
use super::units::Units;
use super::{Activation, MlpConfig};
use crate::data::{Dataset, Matrix, Targets, Terms};
use crate::objective::{Batch, FiniteSum, Snapshot};
use crate::parallel::Team;
use crate::random::Key;
use crate::solver::Setup;
use crate::{Options, Solver};

/// More than one tile.
const ROWS: usize = 150;
const NOISE: u64 = 9;

fn random(len: usize, seed: u64) -> Vec<f64> {
    (0..len as u64)
        .map(|i| Key(seed).child(i).symmetric())
        .collect()
}

/// Calls `check` for every loss, on weighted rows of `columns` unscaled values.
fn for_each_loss(columns: usize, density: f64, check: impl Fn(&Dataset)) {
    let values = random(ROWS * columns, 1)
        .into_iter()
        .zip(random(ROWS * columns, 2))
        .enumerate();
    let rows: Vec<f64> = values
        .map(|(i, (x, p))| {
            if p.abs() < density {
                1.0 + x * (1 + i % columns % 3) as f64
            } else {
                0.0
            }
        })
        .collect();
    let classes = |count| {
        (0..ROWS as u64)
            .map(|i| Key(3).child(i).below(count) as u32)
            .collect::<Vec<_>>()
    };
    let (two, four) = (classes(2), classes(4));
    let reals: Vec<f64> = random(ROWS * 3, 4).iter().map(|y| 5.0 + 3.0 * y).collect();
    let flags: Vec<f64> = reals.iter().map(|&y| f64::from(y > 5.0)).collect();
    let counts: Vec<f64> = reals.iter().map(|y| y.floor() - 2.0).collect();
    let weights: Vec<f64> = random(ROWS, 5)
        .iter()
        .map(|w| (3.0 * w).exp().floor())
        .collect();
    for targets in [
        Targets::Classes {
            labels: &two,
            classes: 2,
        },
        Targets::Classes {
            labels: &four,
            classes: 4,
        },
        Targets::Labels {
            values: &flags,
            outputs: 3,
        },
        Targets::Values {
            values: &reals,
            outputs: 3,
        },
        Targets::Counts {
            values: &counts,
            outputs: 3,
        },
    ] {
        let data = Dataset::new(Matrix::new(&rows, columns).unwrap(), targets).unwrap();
        check(&data.with_weights(&weights).unwrap());
    }
}

fn dense<'a>(data: &'a Dataset) -> (Matrix<'a>, &'a Targets<'a>) {
    let crate::Rows::Dense(matrix) = data.rows else {
        unreachable!()
    };
    (matrix, &data.targets)
}

/// A network in the units of `solver`.
struct Case<'a> {
    config: &'a MlpConfig,
    data: &'a Dataset<'a>,
    network: Network,
    units: Units,
}

impl<'a> Case<'a> {
    fn new(config: &'a MlpConfig, data: &'a Dataset<'a>, solver: Solver) -> Self {
        let terms = Terms::all(data, None).unwrap();
        let setup = Setup::new(
            &Options {
                solver,
                ..Options::default()
            },
            Key(0),
            terms.len(),
            crate::solver::Workload::Dense(1),
        )
        .unwrap();
        let units = config
            .units(dense(data), None, &terms, &setup, &Team::new(1).unwrap())
            .unwrap();
        Self {
            config,
            data,
            network: config.network::<f64>(data).unwrap(),
            units,
        }
    }

    fn objective(&self) -> MlpObjective<'_, f64> {
        let terms = Terms::all(self.data, None).unwrap();
        self.config
            .objective(&self.network, &self.units, dense(self.data), terms, true)
    }

    /// The entries of the parameter vector that are not padding.
    fn entries(&self) -> Vec<usize> {
        let layers = self.network.layers.iter();
        layers
            .flat_map(|layer| (0..=layer.inputs).flat_map(|i| layer.row(i)))
            .collect()
    }

    fn point(&self, seed: u64) -> Vec<f64> {
        let mut x = vec![0.0; self.network.dimension()];
        self.entries()
            .into_iter()
            .for_each(|j| x[j] = 0.3 * Key(seed).child(j as u64).symmetric());
        x
    }
}

fn gradient(f: &MlpObjective<f64>, x: &[f64], terms: &[usize]) -> (f64, Vec<f64>) {
    let mut gradient = vec![f64::NAN; x.len()];
    (
        f.gradient(
            x,
            Batch {
                terms,
                noise: NOISE,
            },
            &mut gradient,
            &mut f.scratch(),
        ),
        gradient,
    )
}

fn all_terms(f: &MlpObjective<f64>) -> Vec<usize> {
    (0..f.terms()).collect()
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, context: &dyn std::fmt::Debug) {
    for (j, (found, expected)) in found.iter().zip(expected).enumerate() {
        let close = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
        assert!(close, "entry {j} is {found}, not {expected}: {context:?}");
    }
}

fn check_finite_differences(config: &MlpConfig, data: &Dataset, every: usize) {
    let case = Case::new(config, data, Solver::Auto);
    let (f, mut x) = (case.objective(), case.point(6));
    let (terms, mut scratch) = (all_terms(&f), f.scratch());
    let (_, found) = gradient(&f, &x, &terms);
    let entries = case.entries();
    let mut expected: Vec<f64> = vec![0.0; x.len()];
    entries.iter().for_each(|&j| expected[j] = found[j]);
    for j in entries.into_iter().step_by(every) {
        let (at, h) = (x[j], 1e-7);
        let [above, below, _] = [at + h, at - h, at].map(|value| {
            x[j] = value;
            f.value(
                &x,
                Batch {
                    terms: &terms,
                    noise: NOISE,
                },
                &mut scratch,
            )
        });
        expected[j] = (above - below) / (2.0 * h);
    }
    assert_close(&found, &expected, 1e-7, &(config, data.targets.loss()));
}

fn config(hidden: &[usize], activation: Activation, dropout: f64) -> MlpConfig {
    MlpConfig {
        hidden: hidden.to_vec(),
        activation,
        dropout,
        l2: Some(0.03),
        ..MlpConfig::default()
    }
}

#[test]
fn gradients_match_finite_differences() {
    for_each_loss(4, 1.0, |data| {
        for &activation in Activation::ALL {
            check_finite_differences(&config(&[5, 8], activation, 0.0), data, 1);
            check_finite_differences(&config(&[4, 3], activation, 0.4), data, 1);
        }
        check_finite_differences(&config(&[], Activation::Relu, 0.0), data, 1);
    });
}

#[test]
fn gradients_match_finite_differences_where_zeros_are_skipped() {
    for_each_loss(70, 0.1, |data| {
        check_finite_differences(&config(&[33], Activation::Tanh, 0.0), data, 17)
    });
}

/// The mean of v = ∇fᵢ(x) − ∇fᵢ(x̃) + ∇f(x̃) over all i must be ∇f(x).
#[test]
fn the_variance_reduced_estimate_is_unbiased() {
    let check = |config: &MlpConfig, data: &Dataset| {
        let case = Case::new(config, data, Solver::Svrg);
        let (f, x, old_x) = (case.objective(), case.point(7), case.point(8));
        let (terms, mut scratch) = (all_terms(&f), f.scratch());
        let (mut mean, mut memo) = (vec![0.0; x.len()], vec![0.0; terms.len() * f.memo_len()]);
        f.gradient_with_memo(
            &old_x,
            Batch {
                terms: &terms,
                noise: NOISE,
            },
            &mut mean,
            &mut memo,
            &mut scratch,
        );
        let snapshot = Snapshot {
            x: &old_x,
            memo: &memo,
        };

        let shuffled = Key(1).sample(terms.len(), terms.len());
        let (singles, rest) = shuffled.split_at(5);
        for part in singles.chunks(1).chain([rest]) {
            let mut change = vec![f64::NAN; x.len()];
            f.gradient_change(
                &x,
                snapshot,
                Batch {
                    terms: part,
                    noise: NOISE,
                },
                &mut change,
                &mut scratch,
            )
            .unwrap();
            let (new, old) = (gradient(&f, &x, part).1, gradient(&f, &old_x, part).1);
            let plain: Vec<f64> = new.iter().zip(old).map(|(new, old)| new - old).collect();
            assert_close(&change, &plain, 1e-11, config);
            let share = part.len() as f64 / terms.len() as f64;
            mean.iter_mut()
                .zip(change)
                .for_each(|(mean, change)| *mean += share * change);
        }
        assert_close(&mean, &gradient(&f, &x, &terms).1, 1e-11, config);
    };
    for dropout in [0.0, 0.5] {
        for_each_loss(4, 1.0, |data| {
            check(&config(&[6, 5], Activation::Relu, dropout), data)
        });
        for_each_loss(70, 0.1, |data| {
            check(&config(&[33], Activation::Tanh, dropout), data)
        });
    }
}

#[test]
fn standardising_changes_neither_the_objective_nor_the_reported_gradient() {
    for_each_loss(4, 1.0, |data| {
        for config in [
            config(&[5], Activation::Tanh, 0.0),
            config(&[], Activation::Tanh, 0.0),
        ] {
            let [inner, user] =
                [Solver::Auto, Solver::Svrg].map(|solver| Case::new(&config, data, solver));
            let (network, units, x) = (&inner.network, &inner.units, inner.point(9));
            let mut raw = x.clone();
            for (l, layer) in network.layers.iter().enumerate() {
                for i in 0..=layer.inputs {
                    raw[layer.row(i)]
                        .iter_mut()
                        .for_each(|w| *w *= units.factor(network, l, i));
                }
            }
            let (first, last) = (network.first(), network.last());
            for (i, offset) in units.inputs.offset.iter().enumerate() {
                first
                    .row(first.inputs)
                    .zip(first.row(i))
                    .for_each(|(b, w)| raw[b] -= offset * raw[w]);
            }
            last.row(last.inputs)
                .zip(&units.targets.offset)
                .for_each(|(b, offset)| raw[b] += offset);

            let [found, expected] = [(&inner, &x), (&user, &raw)].map(|(case, x)| {
                let f = case.objective();
                let (value, gradient) = gradient(&f, x, &all_terms(&f));
                [f.reported_scale() * value, f.reported_norm(&gradient)]
            });
            assert_close(&found, &expected, 1e-11, &(&config, data.targets.loss()));
        }
    });
}

#[test]
fn dropout_drops_its_share_and_keeps_the_mean() {
    let dropout = super::activation::Dropout {
        rate: 0.3,
        noise: Key(1),
        terms: &[0, 1],
    };
    let [first, second] = [0, 1].map(|row| {
        let mut values = vec![1.0; 100_000];
        dropout.apply::<f64>(0, row, &mut values);
        values
    });
    let both_dropped = first
        .iter()
        .zip(&second)
        .filter(|pair| pair == &(&0.0, &0.0))
        .count();
    assert_close(
        &[first.iter().sum::<f64>() / 1e5, both_dropped as f64 / 1e5],
        &[1.0, 0.09],
        0.005,
        &"",
    );
}

#[test]
fn selective_backpropagation_is_unbiased() {
    for_each_loss(4, 1.0, |data| {
        let config = config(&[6, 5], Activation::Tanh, 0.0);
        let case = Case::new(&config, data, Solver::Auto);
        let f = case.objective();
        // Large scores make some rows far harder than others.
        let x: Vec<f64> = case.point(7).iter().map(|w| 3.0 * w).collect();
        let (terms, mut scratch) = (all_terms(&f), f.scratch());
        let (mut mean, mut rough) = (vec![0.0; x.len()], vec![0.0; x.len()]);
        for noise in 0..2000 {
            f.rough_gradient(
                &x,
                Batch {
                    terms: &terms,
                    noise,
                },
                &mut rough,
                &mut scratch,
            );
            mean.iter_mut()
                .zip(&rough)
                .for_each(|(mean, g)| *mean += g / 2000.0);
        }
        let exact = gradient(&f, &x, &terms).1;
        assert_close(&mean, &exact, 0.005, &data.targets.loss());
        if data.targets.loss() == crate::Loss::Poisson {
            assert!(
                rough
                    .iter()
                    .zip(exact)
                    .any(|(rough, exact)| (rough - exact).abs() > 0.01)
            );
        }
    });
}
