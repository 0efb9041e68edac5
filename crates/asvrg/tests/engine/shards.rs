//! Fits over shards in this process, against the same fits on all rows at once.

use std::ops::Range;

use asvrg::cluster::{InProcess, Shard, Transport, merge};
use asvrg::{
    ClassWeights, Csr, Dataset, Error, FmConfig, Linear, LinearConfig, Loss, Matrix, Measure,
    MlpConfig, Monitor, Options, Result, Rows, Solver, StopReason, Targets,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Rows in both forms, with a number and a class for each.
struct Table {
    columns: usize,
    is_sparse: bool,
    cells: Vec<f32>,
    offsets: Vec<u64>,
    indices: Vec<u32>,
    entries: Vec<f32>,
    values: Vec<f64>,
    labels: Vec<u32>,
    classes: Option<usize>,
    weights: Option<Vec<f64>>,
}

type Example = (Vec<(usize, f32)>, f64);

impl Table {
    /// A row's class is its number, rounded down and kept within `classes`.
    fn new(
        examples: &[Example],
        (columns, is_sparse): (usize, bool),
        classes: Option<usize>,
    ) -> Self {
        let mut cells = vec![
            0.0;
            if is_sparse {
                0
            } else {
                examples.len() * columns
            }
        ];
        let (mut offsets, mut indices, mut entries) = (vec![0], Vec::new(), Vec::new());
        for (i, (row, _)) in examples.iter().enumerate() {
            for &(j, a) in row {
                if let Some(cell) = cells.get_mut(i * columns + j) {
                    *cell = a;
                }
                indices.push(j as u32);
                entries.push(a);
            }
            offsets.push(indices.len() as u64);
        }
        let values: Vec<f64> = examples.iter().map(|example| example.1).collect();
        let last = classes.unwrap_or(1) as u32 - 1;
        let labels = values
            .iter()
            .map(|&value| (value as u32).min(last))
            .collect();
        Self {
            columns,
            is_sparse,
            cells,
            offsets,
            indices,
            entries,
            values,
            labels,
            classes,
            weights: None,
        }
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn rows(&self, range: Range<usize>) -> Rows<'_> {
        match self.is_sparse {
            true => Csr::new(
                &self.offsets[range.start..=range.end],
                &self.indices,
                &self.entries,
                self.columns,
            )
            .unwrap()
            .into(),
            false => Matrix::new(&self.cells, self.columns)
                .unwrap()
                .slice_rows(range)
                .into(),
        }
    }

    fn part(&self, range: Range<usize>) -> Dataset<'_> {
        let targets = match self.classes {
            Some(classes) => Targets::Classes {
                labels: &self.labels[range.clone()],
                classes,
            },
            None => Targets::Values {
                values: &self.values[range.clone()],
                outputs: 1,
            },
        };
        let data = Dataset::new(self.rows(range.clone()), targets).unwrap();
        (self.weights.as_ref()).map_or(data, |weights| data.with_weights(&weights[range]).unwrap())
    }

    fn all(&self) -> Dataset<'_> {
        self.part(0..self.len())
    }

    /// Shards that grow from one to the next.
    fn shards(&self, count: usize, threads: usize) -> Vec<Shard<'_>> {
        let start = |k: usize| self.len() * k * (k + 1) / (count * (count + 1));
        (0..count)
            .map(|k| Shard::new(self.part(start(k)..start(k + 1)), k, threads))
            .collect()
    }

    fn cluster(&self, count: usize) -> InProcess<'_> {
        InProcess::new(self.shards(count, 1))
    }

    /// The mean log loss or squared error, and the share of classes that are right.
    fn score(&self, predictions: &[f64]) -> (f64, f64) {
        let rows = predictions
            .chunks(predictions.len() / self.len())
            .enumerate();
        let (loss, right) = rows.fold((0.0, 0.0), |(loss, right), (i, row)| {
            let chance = match (self.classes, row, self.labels[i]) {
                (None, ..) => return (loss + (row[0] - self.values[i]).powi(2), 0.0),
                (_, [p], 0) => 1.0 - p,
                (_, [p], _) => *p,
                (_, _, label) => row[label as usize],
            };
            (loss - chance.ln(), right + f64::from(chance > 0.5))
        });
        (loss / self.len() as f64, right / self.len() as f64)
    }
}

fn sorted(mut examples: Vec<Example>) -> Vec<Example> {
    examples.sort_by(|a, b| a.1.total_cmp(&b.1));
    examples
}

/// Correlated columns in very different units, and a flag that only one row has.
fn raw(rows: usize) -> Vec<Example> {
    let mut rng = StdRng::seed_from_u64(1);
    let example = |i| {
        let [a, b, c, noise]: [f32; 4] = std::array::from_fn(|_| rng.random_range(-1.0..1.0));
        let cells = [
            2000.0 + 10.0 * a,
            1e4 * (a + 0.1 * b),
            1e-2 * c,
            5.0,
            f32::from(i == 7),
        ];
        (
            cells.into_iter().enumerate().collect(),
            f64::from(1.5 + a + b + 0.5 * noise),
        )
    };
    (0..rows).map(example).collect()
}

/// Three one-hot fields of so many `values`, some far more common than others. The first two also
/// act as a pair if `paired`.
fn clicks(rows: usize, values: usize, paired: f64) -> Vec<Example> {
    let mut rng = StdRng::seed_from_u64(2);
    let effects: Vec<[f64; 2]> = (0..3 * values)
        .map(|_| [(); 2].map(|()| rng.random_range(-1.0..1.0)))
        .collect();
    let example = |_| {
        let [a, b, c] = [0, 1, 2]
            .map(|field| field * values + (rng.random::<f64>().powi(2) * values as f64) as usize);
        let own = effects[a][0] + effects[b][0] + effects[c][0];
        let pair = paired * effects[a][1] * effects[b][1];
        (
            vec![(a, 1.0), (b, 1.0), (c, 1.0)],
            1.0 + 0.5 * own + pair + rng.random_range(-0.5..0.5),
        )
    };
    (0..rows).map(example).collect()
}

/// Classes in rings around the origin, with a gap between each and the next.
fn rings(rows: usize) -> Vec<Example> {
    let mut rng = StdRng::seed_from_u64(3);
    let example = |_| {
        let (class, angle) = (rng.random_range(0..3), rng.random_range(0.0..6.3f32));
        let radius = class as f32 + rng.random_range(0.2..1.0);
        (
            vec![
                (0, 50.0 + radius * angle.cos()),
                (1, 1e3 * radius * angle.sin()),
            ],
            class as f64,
        )
    };
    (0..rows).map(example).collect()
}

fn seeded() -> Options {
    Options {
        seed: Some(0),
        ..Options::default()
    }
}

/// Checks that a fit on defaults over `transport` ends at the optimum that one machine finds.
fn reaches_optimum(
    config: &LinearConfig,
    table: &Table,
    transport: &mut dyn Transport,
) -> [Linear; 2] {
    let tight = Options {
        tol: Some(1e-7),
        threads: Some(1),
        ..seeded()
    };
    let (local, best) = config
        .fit(&table.all(), None, &tight, &mut Monitor::default())
        .unwrap();
    let (model, report) = config
        .fit_shards(transport, &seeded(), &mut Monitor::default())
        .unwrap();
    assert_eq!(report.stop_reason, StopReason::Converged, "{config:?}");
    assert!(
        (report.objective / best.objective - 1.0).abs() < 1e-4,
        "{} against {} for {config:?}",
        report.objective,
        best.objective
    );
    let [ours, theirs] =
        [&model, &local].map(|model| model.predict(table.rows(0..table.len()), Some(1)).unwrap());
    let distance: f64 = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).sum();
    assert!(
        distance < 1e-2 * ours.len() as f64,
        "{distance} for {config:?}"
    );
    [model, local]
}

#[test]
fn every_linear_objective_reaches_its_optimum_on_sorted_uneven_shards() {
    let plain = LinearConfig::default;
    let cases = [
        (Some(2), plain()),
        (
            Some(3),
            LinearConfig {
                class_weights: ClassWeights::Balanced,
                ..plain()
            },
        ),
        (
            Some(2),
            LinearConfig {
                intercept: false,
                ..plain()
            },
        ),
        (
            Some(3),
            LinearConfig {
                l1: 3e-4,
                l2: Some(1e-4),
                ..plain()
            },
        ),
        (
            Some(2),
            LinearConfig {
                loss: Some(Loss::SquaredHinge),
                penalised_intercept: Some(1.0),
                l1: 5e-4,
                ..plain()
            },
        ),
        (
            None,
            LinearConfig {
                non_negative: true,
                ..plain()
            },
        ),
        (
            None,
            LinearConfig {
                loss: Some(Loss::Huber),
                huber_delta: Some(0.2),
                ..plain()
            },
        ),
    ];
    // Few weights, many, and more than there are rows.
    let sets = [
        (raw(3000), (5, false)),
        (clicks(5000, 900, 0.0), (2700, true)),
        (clicks(2000, 3000, 0.0), (9000, true)),
    ];
    for (examples, form) in sets {
        let examples = sorted(examples);
        for (classes, config) in &cases {
            let table = Table::new(&examples, form, *classes);
            reaches_optimum(config, &table, &mut table.cluster(5));
        }
    }
}

#[test]
fn zeros_are_exact_on_one_to_sixty_four_shards_and_on_two_threads() {
    let table = Table::new(&sorted(clicks(8000, 1000, 0.0)), (3000, true), Some(2));
    let config = LinearConfig {
        l1: 1.3e-4,
        ..LinearConfig::default()
    };
    for (shards, threads) in [(1, 2), (64, 1)] {
        let transport = &mut InProcess::new(table.shards(shards, threads));
        let [ours, theirs] =
            reaches_optimum(&config, &table, transport).map(|model| model.to_parts().weights);
        let differ = ours
            .iter()
            .zip(&theirs)
            .filter(|(a, b)| (**a == 0.0) != (**b == 0.0));
        assert!(theirs.iter().filter(|w| **w == 0.0).count() > 1000);
        assert!(differ.count() < 30);
    }
}

#[test]
fn weights_count_across_shards_and_unused_columns_stay_zero() {
    let mut table = Table::new(&sorted(clicks(6000, 1000, 0.0)), (100_000, true), Some(2));
    // The first shard has no weight at all, and the second most of it.
    table.weights = Some(
        (0..6000)
            .map(|row| [0.0, 30.0, 30.0, 0.5][(row / 600).min(3)])
            .collect(),
    );
    let [model, _] = reaches_optimum(&LinearConfig::default(), &table, &mut table.cluster(4));
    assert!(
        model.to_parts().weights[3000..]
            .iter()
            .all(|&weight| weight == 0.0)
    );
}

#[test]
fn a_pass_limit_holds_and_the_objective_never_rises() {
    let table = Table::new(&sorted(clicks(5000, 900, 0.0)), (2700, true), Some(3));
    for (passes, tol) in [(1.0, None), (2.0, None), (9.5, None), (12.0, Some(0.0))] {
        let options = Options {
            passes: Some(passes),
            tol,
            ..seeded()
        };
        let fit = LinearConfig::default().fit_shards(
            &mut table.cluster(3),
            &options,
            &mut Monitor::default(),
        );
        let report = fit.unwrap().1;
        assert_eq!(report.stop_reason, StopReason::PassLimit);
        assert!(
            (passes - 1.0..=passes + 1e-3).contains(&report.passes),
            "{} of {passes}",
            report.passes
        );
        assert!(
            report
                .trace
                .is_sorted_by(|a, b| b.objective <= a.objective * (1.0 + 1e-12))
        );
    }
}

#[test]
fn a_network_is_as_accurate_as_on_one_machine() {
    let (examples, config) = (
        rings(16_000),
        MlpConfig {
            hidden: vec![32],
            ..MlpConfig::default()
        },
    );
    let (train, test) = examples.split_at(12_000);
    let test = Table::new(test, (2, false), Some(3));
    let accuracy = |model: asvrg::Mlp| {
        test.score(&model.predict(test.rows(0..test.len()), Some(1)).unwrap())
            .1
    };
    let planned = Options {
        passes: Some(20.0),
        tol: Some(0.0),
        measure: Measure::Last,
        ..seeded()
    };
    let mixed = Table::new(train, (2, false), Some(3));
    let local = accuracy(
        config
            .fit(&mixed.all(), None, &planned, &mut Monitor::default())
            .unwrap()
            .0,
    );
    let by_label = Table::new(&sorted(train.to_vec()), (2, false), Some(3));
    for (table, options) in [
        (&mixed, &planned),
        (&by_label, &planned),
        (&by_label, &seeded()),
    ] {
        let (model, report) = config
            .fit_shards(&mut table.cluster(4), options, &mut Monitor::default())
            .unwrap();
        let found = accuracy(model);
        assert!(found > local - 0.003, "{found} against {local}");
        assert_eq!(report.validation_loss.is_some(), options.passes.is_none());
        assert_eq!(report.gradient_norm.is_some(), options.passes.is_some());
    }
}

#[test]
fn sparse_models_find_the_pairs_and_stop_by_themselves() {
    let examples = clicks(16_000, 30, 1.0);
    let (train, test) = examples.split_at(12_000);
    let test = Table::new(test, (90, true), None);
    let (rows, monitor) = (test.rows(0..test.len()), &mut Monitor::default());
    let fm = FmConfig {
        rank: 3,
        ..FmConfig::default()
    };
    let mlp = MlpConfig {
        hidden: vec![24],
        ..MlpConfig::default()
    };
    for examples in [train.to_vec(), sorted(train.to_vec())] {
        let table = Table::new(&examples, (90, true), None);
        let (model, report) = fm
            .fit_shards(&mut table.cluster(4), &seeded(), monitor)
            .unwrap();
        assert_eq!(report.stop_reason, StopReason::EarlyStopping);
        // The noise alone costs 1/12, and leaving out the pairs about 1/9 more.
        let error = test.score(&model.predict(rows, Some(1)).unwrap()).0;
        assert!(error < 1.06 / 12.0, "{error}");
        let model = mlp
            .fit_shards(&mut table.cluster(4), &seeded(), monitor)
            .unwrap()
            .0;
        let error = test.score(&model.predict(rows, Some(1)).unwrap()).0;
        assert!(error < 1.2 / 12.0, "{error}");
    }
}

/// Builds its shards anew for every request, as if all workers died after each round.
struct Forgetful<'a>(&'a Table, Vec<u8>);

impl Transport for Forgetful<'_> {
    fn brief(&mut self, brief: Vec<u8>) -> Result<()> {
        self.1 = brief;
        Ok(())
    }

    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        let mut fresh = self.0.cluster(3);
        fresh.brief(self.1.clone())?;
        fresh.ask(request)
    }
}

#[test]
fn a_shard_that_is_built_again_gives_the_same_answers() {
    let (options, monitor) = (
        Options {
            passes: Some(4.0),
            ..seeded()
        },
        &mut Monitor::default(),
    );
    let mut sparse = Table::new(&sorted(clicks(3000, 900, 1.0)), (2700, true), Some(2));
    sparse.weights = Some((0..3000).map(|row| f64::from(row % 7)).collect());
    let dense = Table::new(&sorted(rings(3000)), (2, false), Some(3));
    macro_rules! same {
        ($config:expr, $table:expr) => {
            let kept = $config.fit_shards(&mut $table.cluster(3), &options, monitor);
            let lost = $config.fit_shards(&mut Forgetful(&$table, Vec::new()), &options, monitor);
            assert_eq!(kept.unwrap().0.to_parts(), lost.unwrap().0.to_parts());
        };
    }
    same!(LinearConfig::default(), sparse);
    same!(
        FmConfig {
            rank: 2,
            holdout: Some(0.1),
            ..FmConfig::default()
        },
        sparse
    );
    same!(
        MlpConfig {
            dropout: 0.1,
            ..MlpConfig::default()
        },
        dense
    );
}

/// Checks each round's messages for what damage does to them.
struct Careless<'a>(Shard<'a>, Vec<u8>);

impl Transport for Careless<'_> {
    fn brief(&mut self, brief: Vec<u8>) -> Result<()> {
        self.1 = brief;
        Ok(())
    }

    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        let reply = self.0.answer(&self.1, &request)?;
        assert!(
            self.0
                .answer(&self.1, &request[..request.len() - 1])
                .is_err()
        );
        assert!(merge(&[&reply, &reply[..reply.len() / 2]]).is_err());
        let mut other_version = request;
        other_version[1] ^= 1;
        let refusal = self.0.answer(&self.1, &other_version).unwrap_err();
        assert!(refusal.to_string().contains("version"));
        Ok(reply)
    }
}

#[test]
fn what_does_not_fit_together_is_refused() {
    let fit = |transport: &mut dyn Transport, options: &Options| {
        LinearConfig::default().fit_shards(transport, options, &mut Monitor::default())
    };
    let refusal =
        |shards, options: &Options| fit(&mut InProcess::new(shards), options).unwrap_err();
    let (dense, sparse) = (
        Table::new(&sorted(raw(60)), (5, false), Some(2)),
        Table::new(&raw(60), (5, true), Some(2)),
    );
    fit(
        &mut Careless(Shard::new(dense.all(), 0, 1), Vec::new()),
        &seeded(),
    )
    .unwrap();

    let mixed = vec![
        Shard::new(dense.all(), 0, 1),
        Shard::new(sparse.all(), 1, 1),
    ];
    let one_class = vec![
        Shard::new(dense.part(0..2), 0, 1),
        Shard::new(dense.part(2..4), 1, 1),
    ];
    for (shards, message) in [
        (Vec::new(), "no rows"),
        (mixed, "another has 5 sparse columns"),
        (one_class, "only one class"),
    ] {
        assert!(refusal(shards, &seeded()).to_string().contains(message));
    }
    let textbook = Options {
        solver: Solver::Svrg,
        ..seeded()
    };
    assert!(matches!(
        refusal(dense.shards(2, 1), &textbook),
        Error::Setting { name: "solver", .. }
    ));
}
