//! Rows that are hard to learn from: with gross outliers, of uneven length, or sorted and mapped from a file.

use asvrg::{
    Csr, Dataset, FmConfig, LinearConfig, Matrix, MlpConfig, Monitor, Options, Rows, Targets,
};

use crate::problems::uniform;

const COLUMNS: usize = 4;

fn seeded(passes: Option<f64>) -> Options {
    Options {
        seed: Some(1),
        passes,
        ..Options::default()
    }
}

/// Rows in [−1, 1), and the side of a plane that each is on.
fn sides(rows: usize, columns: usize) -> (Vec<f32>, Vec<u32>) {
    let x: Vec<f32> = uniform(rows * columns, 5)
        .iter()
        .map(|&v| v as f32)
        .collect();
    let labels = x
        .chunks(columns)
        .map(|row| u32::from(row[0] + 0.3 * row[1] > 0.0));
    let labels = labels.collect();
    (x, labels)
}

fn classes<'a>(rows: impl Into<Rows<'a>>, labels: &'a [u32]) -> Dataset<'a> {
    Dataset::new(rows, Targets::Classes { labels, classes: 2 }).unwrap()
}

fn accuracy(probabilities: &[f64], labels: &[u32]) -> f64 {
    let pairs = probabilities.iter().zip(labels);
    pairs.filter(|&(&p, &y)| u32::from(p > 0.5) == y).count() as f64 / labels.len() as f64
}

/// The training accuracies of a network and of a factorization machine.
fn accuracies_on(rows: Rows, labels: &[u32], passes: f64) -> [f64; 2] {
    let (data, options) = (classes(rows, labels), seeded(Some(passes)));
    let mlp = MlpConfig::default().fit(&data, None, &options, &mut Monitor::default());
    let fm = FmConfig::default().fit(&data, None, &options, &mut Monitor::default());
    [
        mlp.unwrap().0.predict(rows, None),
        fm.unwrap().0.predict(rows, None),
    ]
    .map(|predictions| accuracy(&predictions.unwrap(), labels))
}

/// The same on dense and on sparse rows.
fn accuracies(x: &[f32], labels: &[u32]) -> Vec<f64> {
    let offsets: Vec<u64> = (0..=x.len() as u64).step_by(COLUMNS).collect();
    let indices: Vec<u32> = (0..x.len()).map(|at| (at % COLUMNS) as u32).collect();
    let forms: [Rows; 2] = [
        Matrix::new(x, COLUMNS).unwrap().into(),
        Csr::new(&offsets, &indices, x, COLUMNS).unwrap().into(),
    ];
    let found = forms.map(|rows| accuracies_on(rows, labels, 30.0));
    found.concat()
}

#[test]
fn a_gross_outlier_does_not_erase_its_column() {
    for (value, every) in [(1e6, 2000), (-1e12, 2000), (-9999.0, 40)] {
        let (mut x, labels) = sides(2000, COLUMNS);
        x.iter_mut()
            .step_by(every * COLUMNS)
            .for_each(|x| *x = value);
        let found = accuracies(&x, &labels);
        assert!(found.iter().all(|&a| a > 0.93), "{value}: {found:?}");
    }
}

#[test]
fn rare_spikes_that_carry_the_signal_are_still_seen() {
    let (mut x, mut labels) = sides(2000, COLUMNS);
    labels.fill(0);
    for row in (0..2000).step_by(50) {
        (x[row * COLUMNS], labels[row]) = (1e5, 1);
    }
    let found = accuracies(&x, &labels);
    assert!(found.iter().all(|&a| a > 0.995), "{found:?}");
}

#[test]
fn a_heavy_tail_is_not_cut_off() {
    let (mut x, labels) = sides(2000, COLUMNS);
    x.iter_mut().for_each(|x| *x = (1.001 - x.abs()).powi(-1));
    let data = classes(Matrix::new(&x, COLUMNS).unwrap(), &labels);
    let fit = MlpConfig::default().fit(&data, None, &seeded(Some(1.0)), &mut Monitor::default());
    assert_eq!(fit.unwrap().0.to_parts().input_bounds, []);
}

#[test]
fn rows_in_blocks_are_learnt_as_well_when_sorted_by_label() {
    // Enough bytes to be read in blocks.
    let (rows, columns) = (150_000, 256);
    let (x, labels) = sides(rows, columns);
    let mut order: Vec<usize> = (0..rows).collect();
    order.sort_by_key(|&row| labels[row]);
    let x: Vec<f32> = (order.iter().flat_map(|row| &x[row * columns..][..columns]))
        .copied()
        .collect();
    let labels: Vec<u32> = order.iter().map(|&row| labels[row]).collect();
    let matrix = Matrix::new(&x, columns).unwrap();
    let [in_memory, in_blocks] = [
        classes(matrix, &labels),
        classes(matrix, &labels).in_blocks(),
    ]
    .map(|data| {
        let config = LinearConfig {
            l2: Some(1e-3),
            ..LinearConfig::default()
        };
        let fit = config.fit(&data, None, &seeded(Some(6.0)), &mut Monitor::default());
        fit.unwrap().1.objective
    });
    assert!(in_blocks < 1.001 * in_memory, "{in_blocks} and {in_memory}");
}

#[test]
fn a_few_long_rows_do_not_drown_the_others() {
    let (rows, columns, entries) = (6000, 200, 10);
    let (mut x, labels) = sides(rows, entries);
    // Each entry after the first two falls in one of 20 columns of its own.
    let draws = uniform(rows * entries, 6);
    let indices = draws
        .iter()
        .enumerate()
        .map(|(at, draw)| match at % entries {
            field @ ..2 => 20 * field as u32,
            field => 20 * field as u32 + (10.0 * (draw + 1.0)) as u32,
        });
    let indices: Vec<u32> = indices.collect();
    for (row, draw) in x.chunks_mut(entries).zip(uniform(rows, 7)) {
        row.iter_mut()
            .for_each(|x| *x *= (6.0 * draw.powi(3)).exp() as f32);
    }
    let offsets: Vec<u64> = (0..=x.len() as u64).step_by(entries).collect();
    let csr = Csr::new(&offsets, &indices, &x, columns).unwrap();
    let found = accuracies_on(csr.into(), &labels, 8.0);
    assert!(found.iter().all(|&a| a > 0.85), "{found:?}");
}

#[test]
fn a_linear_classifier_sees_past_an_outlier_on_the_right_side() {
    let (clean, mut labels) = sides(2000, COLUMNS);
    labels[0] = 1;
    for (value, intercept) in [(1e5, true), (1e9, true), (1e15, true), (1e9, false)] {
        let config = LinearConfig {
            intercept,
            ..LinearConfig::default()
        };
        // At the optimum, the first row costs nothing with either value.
        let [with, without] = [value, 10.0].map(|first| {
            let x = [&[first], &clean[1..]].concat();
            let data = classes(Matrix::new(&x, COLUMNS).unwrap(), &labels);
            let fit = config.fit(&data, None, &seeded(None), &mut Monitor::default());
            fit.unwrap().1.objective
        });
        assert!(
            (with / without - 1.0).abs() < 1e-4,
            "{value}: {with} and {without}"
        );
    }
}
