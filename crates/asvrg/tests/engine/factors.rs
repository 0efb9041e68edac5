//! Factorization machines, and networks on sparse rows.

use asvrg::{
    Activation, Dataset, Fm, FmConfig, FmParts, LinearConfig, Matrix, Measure, Mlp, MlpConfig,
    Monitor, Options, Solver, Step, Targets,
};

use crate::problems::{Sparse, uniform};

fn seeded() -> Options {
    Options {
        seed: Some(1),
        ..Options::default()
    }
}

fn rmse(predictions: &[f64], truth: &[f64]) -> f64 {
    (predictions
        .iter()
        .zip(truth)
        .map(|(p, y)| (p - y).powi(2))
        .sum::<f64>()
        / truth.len() as f64)
        .sqrt()
}

/// Ratings by 150 users of 100 items: biases, `taste` times a product of rank 2, and noise.
fn ratings(count: usize, taste: f64, seed: u64) -> (Sparse, Vec<f64>) {
    let (pairs, traits) = (
        Sparse::one_hot(count, &[150, 100], seed),
        uniform(250 * 3, 99),
    );
    let rating = |(pair, noise): (&[u32], f64)| {
        let [user, item] = [0, 1].map(|side| &traits[pair[side] as usize * 3..][..3]);
        3.0 + user[0] + item[0] + taste * (user[1] * item[1] + user[2] * item[2]) + 0.5 * noise
    };
    let values = pairs
        .indices
        .chunks(2)
        .zip(uniform(count, seed + 50))
        .map(rating)
        .collect();
    (pairs, values)
}

fn real(values: &[f64]) -> Targets<'_> {
    Targets::Values { values, outputs: 1 }
}

#[test]
fn defaults_find_factors_where_there_are_some_and_do_no_harm_where_not() {
    let test_errors = |taste, options: &Options| {
        let ((pairs, values), (test_pairs, truth)) =
            (ratings(8000, taste, 1), ratings(3000, taste, 2));
        let (data, monitor) = (
            Dataset::new(pairs.csr(), real(&values)).unwrap(),
            &mut Monitor::default(),
        );
        let (factored, _) = FmConfig::default()
            .fit(&data, None, options, monitor)
            .unwrap();
        let (biases, _) = LinearConfig::default()
            .fit(&data, None, options, monitor)
            .unwrap();
        [
            factored.predict(test_pairs.csr(), None),
            biases.predict(test_pairs.csr(), None),
        ]
        .map(|found| rmse(&found.unwrap(), &truth))
    };
    for workers in [1, 20, 64] {
        let [factored, biases] = test_errors(
            1.5,
            &Options {
                simulate_workers: Some(workers),
                ..seeded()
            },
        );
        assert!(
            factored < 0.37 && biases > 0.7,
            "{factored} against {biases} on {workers} workers"
        );
    }
    let [factored, biases] = test_errors(0.0, &seeded());
    assert!(factored < 1.01 * biases, "{factored} against {biases}");
}

fn random_machine(inputs: usize, outputs: usize, rank: usize, loss: asvrg::Loss) -> FmParts {
    let values = |len, seed| uniform(len, seed).iter().map(|&v| 0.4 * v as f32).collect();
    let (weights, factors) = (
        values(inputs * outputs, 1),
        values(inputs * outputs * rank, 2),
    );
    FmParts {
        inputs,
        outputs,
        rank,
        weights,
        factors,
        bias: uniform(outputs, 3),
        input_bounds: Vec::new(),
        input_offset: vec![0.0; inputs],
        loss,
    }
}

fn sparse_rows(rows: usize, columns: usize) -> Sparse {
    let values: Vec<f64> = uniform(rows * columns, 4)
        .iter()
        .map(|&a| if a.abs() < 0.5 { 0.0 } else { a })
        .collect();
    Sparse::from_dense(&values, columns)
}

#[test]
fn a_score_is_the_sum_over_all_pairs() {
    let sparse = sparse_rows(20, 6);
    let dense = sparse.dense();
    for (outputs, rank) in [(1, 3), (2, 11), (1, 8)] {
        let parts = FmParts {
            input_offset: vec![0.0, 0.5, 0.0, 0.0, -2.0, 0.0],
            ..random_machine(6, outputs, rank, asvrg::Loss::Squared)
        };
        let score = |row: &[f64], k: usize| {
            let (a, v) = (
                |j: usize| row[j] - parts.input_offset[j],
                |j: usize| &parts.factors[(j * outputs + k) * rank..][..rank],
            );
            let pair = |(i, j)| {
                a(i) * a(j) * f64::from(v(i).iter().zip(v(j)).map(|(p, q)| p * q).sum::<f32>())
            };
            let linear = (0..6).map(|j| a(j) * f64::from(parts.weights[j * outputs + k]));
            parts.bias[k]
                + linear
                    .chain((0..6).flat_map(|i| (0..i).map(move |j| (i, j))).map(pair))
                    .sum::<f64>()
        };
        let expected: Vec<f64> = dense
            .chunks(6)
            .flat_map(|row| (0..outputs).map(|k| score(row, k)))
            .collect();
        let model = Fm::from_parts(parts.clone()).unwrap();
        assert_eq!(model.to_parts(), parts);
        for found in [
            model.predict(sparse.csr(), None),
            model.predict(Matrix::new(&dense, 6).unwrap(), None),
        ] {
            assert!(rmse(&found.unwrap(), &expected) < 1e-6);
        }
    }
}

/// One SVRG update from the snapshot is exactly a step along the full gradient, if its batch uses
/// every column alike.
fn one_gradient_step(step: f64) -> Options {
    Options {
        solver: Solver::Svrg,
        step: Step::Fixed(step),
        batch: Some(1),
        epoch_length: Some(1),
        passes: Some(1.11),
        ..seeded()
    }
}

#[test]
fn the_machines_gradient_matches_finite_differences() {
    let (rows, labels) = (uniform(10 * 4, 5), [0, 1, 2, 1, 0, 2, 2, 1, 0, 0]);
    let sparse = Sparse::from_dense(&rows, 4);
    let data = Dataset::new(
        sparse.csr(),
        Targets::Classes {
            labels: &labels,
            classes: 3,
        },
    )
    .unwrap();
    let start = random_machine(4, 3, 9, asvrg::Loss::Softmax);
    let loss = |parts: FmParts| {
        let found = Fm::from_parts(parts)
            .unwrap()
            .predict(sparse.csr(), None)
            .unwrap();
        -found
            .chunks(3)
            .zip(labels)
            .map(|(p, y)| p[y as usize].ln())
            .sum::<f64>()
            / 10.0
    };
    let (config, model) = (
        FmConfig {
            rank: 9,
            l2: Some(0.0),
            ..FmConfig::default()
        },
        Fm::from_parts(start.clone()).unwrap(),
    );
    let stepped = config
        .fit_from(
            Some(&model),
            &data,
            None,
            &one_gradient_step(0.1),
            &mut Monitor::default(),
        )
        .unwrap()
        .0
        .to_parts();
    let arrays: [fn(&mut FmParts) -> &mut Vec<f32>; 2] =
        [|parts| &mut parts.weights, |parts| &mut parts.factors];
    for array in arrays {
        for at in 0..array(&mut start.clone()).len() {
            let [above, below] = [0.01, -0.01].map(|shift| {
                let mut moved = start.clone();
                array(&mut moved)[at] += shift;
                loss(moved)
            });
            let slope =
                f64::from(array(&mut start.clone())[at] - array(&mut stepped.clone())[at]) / 0.1;
            assert!((slope - (above - below) / 0.02).abs() < 2e-5, "entry {at}");
        }
    }
}

#[test]
fn a_network_sees_sparse_rows_as_it_sees_dense_ones() {
    let rows: Vec<f64> = uniform(10 * 4, 5)
        .iter()
        .map(|&a| f64::from(a as f32))
        .collect();
    let (sparse, values) = (Sparse::from_dense(&rows, 4), uniform(10, 6));
    let [dense, sparse] = [
        Dataset::new(Matrix::new(&rows, 4).unwrap(), real(&values)),
        Dataset::new(sparse.csr(), real(&values)),
    ]
    .map(Result::unwrap);
    let config = MlpConfig {
        hidden: vec![20, 5],
        activation: Activation::Tanh,
        l2: Some(0.0),
        ..MlpConfig::default()
    };
    let fit_from = |start: Option<&Mlp>, data, options| {
        config
            .fit_from(start, data, None, &options, &mut Monitor::default())
            .unwrap()
    };
    let (start, _) = fit_from(None, &dense, one_gradient_step(0.01));
    let [(from_dense, dense_report), (from_sparse, sparse_report)] =
        [&dense, &sparse].map(|data| {
            fit_from(
                Some(&start),
                data,
                Options {
                    measure: Measure::Last,
                    ..one_gradient_step(0.1)
                },
            )
        });
    let predict = |model: &Mlp| model.predict(Matrix::new(&rows, 4).unwrap(), None).unwrap();
    assert!(
        rmse(&predict(&from_dense), &predict(&from_sparse)) < 1e-6
            && rmse(&predict(&from_dense), &predict(&start)) > 1e-3
    );
    assert!(
        (dense_report.gradient_norm.unwrap() / sparse_report.gradient_norm.unwrap() - 1.0).abs()
            < 1e-4
    );
    assert!(
        rmse(
            &from_dense
                .predict(Sparse::from_dense(&rows, 4).csr(), None)
                .unwrap(),
            &predict(&from_dense)
        ) < 1e-6
    );
}

#[test]
fn a_network_learns_interactions_of_very_wide_rows() {
    let widened = |count, seed| {
        let (mut pairs, values) = ratings(count, 1.5, seed);
        pairs.indices.iter_mut().for_each(|j| *j *= 1000);
        (
            Sparse {
                columns: 250_000,
                ..pairs
            },
            values,
        )
    };
    let ((pairs, values), (test_pairs, truth)) = (widened(20_000, 1), widened(3000, 2));
    let data = Dataset::new(pairs.csr(), real(&values)).unwrap();
    for workers in [1, 20] {
        let options = Options {
            simulate_workers: Some(workers),
            ..seeded()
        };
        let (model, _) = MlpConfig {
            hidden: vec![32],
            ..MlpConfig::default()
        }
        .fit(&data, None, &options, &mut Monitor::default())
        .unwrap();
        let error = rmse(&model.predict(test_pairs.csr(), None).unwrap(), &truth);
        assert!(error < 0.45, "{error} on {workers} workers");
    }
}
