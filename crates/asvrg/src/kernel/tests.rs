//! Each kernel against its plain twin, at every SIMD level and at awkward sizes.

use pulp::{Simd, WithSimd};

use super::masked::MaskedProduct;
use super::product::Product;
use super::scores::DotRows;
use super::*;
use crate::random::Key;
use crate::real::Real;

/// Whole registers at any level.
const PAD: usize = 16;

#[derive(Clone, Copy, Debug)]
enum Tested {
    Real(Level),
    /// AVX-512's lanes and tiles in plain Rust, for processors that lack it.
    Emulated512,
}

fn levels() -> impl Iterator<Item = Tested> {
    Level::all()
        .map(|(_, level)| Tested::Real(level))
        .chain([Tested::Emulated512])
}

fn run_at<K: WithSimd>(level: Tested, kernel: K) -> K::Output {
    match level {
        Tested::Real(level) => level.run(kernel),
        Tested::Emulated512 => Simd::vectorize(pulp::Scalar512b, kernel),
    }
}

/// Values in [−1, 1), of which about the share `density` are not zero.
fn random<T: Real>(len: usize, density: f64, key: Key) -> Vec<T> {
    let value = |i| {
        if key.child(i).child(0).symmetric().abs() < density {
            key.child(i).symmetric()
        } else {
            0.0
        }
    };
    (0..len as u64).map(|i| T::of(value(i))).collect()
}

fn entry<T: Real>(view: &View<T>, i: usize, j: usize) -> f64 {
    view.data[i * view.row_step + j * view.column_step].wide()
}

/// Runs `kernel` on A and a random B of `n` columns in both modes, against three plain loops.
fn check_product<T: Real>(a: View<T>, n: usize, kernel: impl Fn(Product<T>)) {
    let (m, k, stride) = (a.rows, a.columns, n.next_multiple_of(PAD));
    let b = random::<T>(k * stride, 1.0, Key(1));
    let b = View::new(&b, n, stride);
    let before = random::<T>(m * stride, 1.0, Key(2));
    for mode in [Mode::Overwrite, Mode::Add] {
        let mut c = before.clone();
        kernel(Product {
            c: ViewMut::new(&mut c, stride),
            a,
            b,
            mode,
        });
        for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let start = if mode == Mode::Add {
                before[i * stride + j].wide()
            } else {
                0.0
            };
            let plain = start
                + (0..k)
                    .map(|p| entry(&a, i, p) * entry(&b, p, j))
                    .sum::<f64>();
            let error = (c[i * stride + j].wide() - plain).abs();
            let allowed = 2.0 * (k + 1) as f64 * T::epsilon().wide();
            assert!(
                error <= allowed,
                "{m}×{k}×{n} {mode:?} at ({i}, {j}): off by {error:e}"
            );
        }
    }
}

fn products_match<T: Real>() {
    let shapes = [
        (1, 1, 1),
        (3, 2, 7),
        (5, 129, 17),
        (13, 31, 33),
        (7, 5, 48),
        (97, 9, 100),
        (9, 300, 65),
    ];
    for level in levels() {
        for (m, k, n) in shapes {
            let a = random::<T>(m * (k + 3), 1.0, Key(3));
            let a = View::new(&a, k, k + 3);
            for a in [a, a.transposed()] {
                check_product(a, n, |product| match level {
                    Tested::Emulated512 => product.run(pulp::Scalar512b, true),
                    _ => run_at(level, product),
                });
            }
        }
    }
}

#[test]
fn the_product_matches_three_loops() {
    products_match::<f32>();
    products_match::<f64>();
}

fn masked_products_match<T: Real>() {
    for level in levels() {
        for (m, k, density) in [
            (1, 1, 1.0),
            (64, 64, 1.0),
            (33, 65, 0.3),
            (63, 130, 0.02),
            (5, 70, 0.0),
        ] {
            let a = random::<T>(m * (k + 1), density, Key(4));
            let a = View::new(&a, k, k + 1);
            let mut pattern = Pattern::new(k);
            // A full tile first: none of its bits may outlast it.
            pattern.find(View::new(&vec![T::one(); Pattern::ROWS * k], k, k));
            pattern.find(a);
            for n in [1, 9, 30, 100, 113, 241] {
                for (a, mask) in [(a, pattern.plain()), (a.transposed(), pattern.transposed())] {
                    check_product(a, n, |product| run_at(level, MaskedProduct(product, mask)));
                }
            }
        }
    }
}

#[test]
fn the_masked_product_matches_three_loops() {
    masked_products_match::<f32>();
    masked_products_match::<f64>();
}

#[test]
#[should_panic(expected = "assertion failed")]
fn rows_without_padding_are_refused() {
    let (a, b, mut c) = ([1f32; 3], [1f32; 9], [0f32; 3]);
    product(
        ViewMut::new(&mut c, 3),
        View::new(&a, 3, 3),
        View::new(&b, 3, 3),
        Mode::Add,
    );
}

#[test]
fn the_dot_product_matches_a_plain_sum() {
    for level in levels() {
        for len in [0, 1, 7, 31, 32, 33, 100, 2047, 5000] {
            let (a, b) = (
                random::<f32>(len, 1.0, Key(5)),
                random::<f32>(len, 1.0, Key(6)),
            );
            let plain: f64 = a.iter().zip(&b).map(|(a, b)| a.wide() * b.wide()).sum();
            let fast = run_at(
                level,
                #[inline(always)]
                || dot(&a, &b),
            );
            assert!(
                (fast - plain).abs() <= 1e-7 * len as f64,
                "{level:?}, {len}"
            );
        }
    }
}

#[test]
fn exp_matches_the_standard_one() {
    let arguments: Vec<f32> = (-40_000..88_000).map(|i| i as f32 / 1000.0).collect();
    for level in levels() {
        let mut results = arguments.clone();
        run_at(
            level,
            #[inline(always)]
            || results.iter_mut().for_each(|x| *x = exp(*x)),
        );
        for (x, result) in arguments.iter().zip(results) {
            assert!(
                (result.wide() / x.wide().exp() - 1.0).abs() < 3e-7,
                "{level:?}, {x}"
            );
        }
    }
    assert_eq!(
        [exp(-41.0), exp(f32::NEG_INFINITY), exp(1e9)],
        [0.0, 0.0, f32::INFINITY]
    );
    assert!(exp(f32::NAN).is_nan());
}

#[test]
fn exp_in_double_precision_matches_the_standard_one() {
    for x in (-70_790..70_890).map(|i| f64::from(i) / 100.0) {
        assert!((exp_f64(x) / x.exp() - 1.0).abs() < 4e-16, "{x}");
    }
    let ends = [-709.0, f64::NEG_INFINITY, 0.0, 1e300].map(exp_f64);
    assert_eq!(ends, [0.0, 0.0, 1.0, f64::INFINITY]);
    assert!(exp_f64(f64::NAN).is_nan());
}

#[test]
fn ln_1p_matches_the_standard_one() {
    let small = (1..60).map(|power| 0.5f32.powi(power));
    for x in (1..=10_000).map(|i| i as f32 / 1e4).chain(small) {
        assert!(
            (ln_1p(x).wide() / x.wide().ln_1p() - 1.0).abs() < 5e-7,
            "{x}"
        );
        assert!(
            (ln_1p_f64(x.wide()) / x.wide().ln_1p() - 1.0).abs() < 2e-12,
            "{x}"
        );
    }
    assert_eq!(ln_1p(0.0), 0.0);
}

#[test]
fn strips_pool_and_scatter_as_plain_loops_do() {
    let (prefix, scattered): (Vec<u32>, Vec<u32>) = (0..19).map(|k| (k, 2 * k + 1)).unzip();
    let values = random::<f32>(19, 1.0, Key(1));
    for (width, indices) in [1, 4, 8, 16, 31, 56, 64]
        .into_iter()
        .flat_map(|w| [(w, &prefix), (w, &scattered)])
    {
        let row = crate::data::Row {
            indices,
            values: &values,
        };
        let table = random::<f32>(40 * width, 1.0, Key(2));
        let (mut sums, mut squares, mut moved) = (vec![0.0; width], 0.0, table.to_vec());
        with_lanes(|simd| {
            by_strip!(width, |N, strip| {
                *strip.of_mut(&mut sums, 0) = strip.pool(simd, &table, row);
                let last = Strip::<1> {
                    width,
                    at: width - 1,
                };
                let (same, square, other) = strip.pool_with_squares(simd, &table, row, last);
                assert!((same[0] - sums[strip.at]).abs() < 1e-5);
                assert!((other - last.pool(simd, &table, row)[0]).abs() < 1e-5);
                squares += square;
                strip.scatter(simd, &mut moved, (row, &values), *strip.of(&sums, 0));
            })
        });
        for l in 0..width {
            let terms = || row.iter().map(|(j, a)| a * table[j * width + l]);
            assert!((sums[l] - terms().sum::<f32>()).abs() < 1e-5);
            squares -= terms().map(|t| t * t).sum::<f32>();
            for (at, a) in row.iter().map(|(j, a)| (j * width + l, a)) {
                assert!((moved[at] - table[at] - a * sums[l]).abs() < 1e-5);
            }
        }
        assert!(squares.abs() < 1e-5 * width as f32);
    }
}

#[test]
fn the_transpose_swaps_indices() {
    for (rows, columns) in [(1, 1), (7, 3), (8, 8), (19, 33)] {
        let source = random::<f32>(rows * (columns + 2), 1.0, Key(7));
        let source = View::new(&source, columns, columns + 2);
        let mut target = Block::zeros(columns, rows);
        transpose(target.view_mut(columns), source);
        assert!((0..rows).all(|i| (0..columns).all(|j| target.row(j)[i] == source.row(i)[j])));
    }
}

fn row_products_match<T: Real>() {
    for level in levels() {
        for (m, columns, outputs) in [(1, 1, 1), (5, 16, 2), (11, 37, 5), (7, 130, 1)] {
            let rows = random::<f32>(m * columns, 1.0, Key(5));
            let weights = random::<T>(outputs * columns, 1.0, Key(6));
            let mut out = vec![f64::NAN; m * outputs];
            run_at(
                level,
                DotRows {
                    rows: &rows,
                    weights: &weights,
                    columns,
                    out: &mut out,
                },
            );
            for (at, found) in out.iter().enumerate() {
                let pairs = rows[at / outputs * columns..][..columns]
                    .iter()
                    .zip(&weights[at % outputs * columns..]);
                let plain: f64 = pairs.map(|(a, w)| a.wide() * w.wide()).sum();
                assert!((found - plain).abs() <= columns as f64 * T::epsilon().wide());
            }
        }
    }
}

#[test]
fn row_products_match_plain_sums() {
    row_products_match::<f32>();
    row_products_match::<f64>();
}
