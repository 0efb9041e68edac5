//! Loops shaped so that the compiler vectorises them inside [`vectorized`].

use super::{View, ViewMut, vectorized};
use crate::real::Real;

/// Σ aᵢbᵢ, as many short sums in `T` that are added up in f64.
#[inline(always)]
pub(crate) fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    const LANES: usize = 32;
    const RUN: usize = 64 * LANES;
    assert_eq!(a.len(), b.len());
    let mut total = 0.0;
    for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
        let mut sums = [T::zero(); LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                sums[lane] += a[lane] * b[lane];
            }
        }
        total += sums.into_iter().sum::<T>().wide();
        total += a_rest
            .iter()
            .zip(b_rest)
            .map(|(&a, &b)| a * b)
            .sum::<T>()
            .wide();
    }
    total
}

/// Folds `values` in any order, beginning at a `neutral` one.
#[inline(always)]
pub(crate) fn reduce<T: Real>(values: &[T], neutral: T, join: impl Fn(T, T) -> T) -> T {
    const LANES: usize = 16;
    let (groups, rest) = values.as_chunks::<LANES>();
    let few = rest.iter().copied().fold(neutral, &join);
    if groups.is_empty() {
        return few;
    }
    let mut lanes = [neutral; LANES];
    for group in groups {
        for l in 0..LANES {
            lanes[l] = join(lanes[l], group[l]);
        }
    }
    lanes.into_iter().fold(few, join)
}

/// The Euclidean length.
pub(crate) fn norm<T: Real>(a: &[T]) -> f64 {
    vectorized(
        #[inline(always)]
        || dot(a, a).sqrt(),
    )
}

pub(crate) fn all_finite(values: &[impl Real]) -> bool {
    vectorized(
        #[inline(always)]
        || {
            values
                .iter()
                .fold(true, |all, value| all & value.is_finite())
        },
    )
}

/// y += factor·x.
pub(crate) fn add_scaled<T: Real>(y: &mut [T], factor: T, x: &[T]) {
    assert_eq!(y.len(), x.len());
    vectorized(
        #[inline(always)]
        || y.iter_mut().zip(x).for_each(|(y, &x)| *y += factor * x),
    );
}

/// Writes the transpose of `source`.
pub(crate) fn transpose<T: Real>(target: ViewMut<T>, source: View<T>) {
    // Strips of rows, so that each cache line of the target is filled at once.
    const STRIP: usize = 8;
    assert!(target.rows == source.columns && source.rows <= target.stride);
    let whole = source.rows - source.rows % STRIP;
    for top in (0..whole).step_by(STRIP) {
        let rows: [&[T]; STRIP] = std::array::from_fn(|i| source.row(top + i));
        for (j, line) in (0..source.columns).zip(target.data.chunks_exact_mut(target.stride)) {
            line[top..top + STRIP].copy_from_slice(&rows.map(|row| row[j]));
        }
    }
    for i in whole..source.rows {
        for (&value, line) in source
            .row(i)
            .iter()
            .zip(target.data.chunks_exact_mut(target.stride))
        {
            line[i] = value;
        }
    }
}

/// eˣ to a relative 3e-7, without branches. It is 0 below e⁻⁴⁰, so that no product of two results
/// is subnormal and slow, and infinite above e⁸⁸.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to a whole number and leaves that number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, the first short enough that its product with n is exact.
    const LN_2: [f32; 2] = [
        355.0 / 512.0,
        (std::f64::consts::LN_2 - 355.0 / 512.0) as f32,
    ];
    // x = n·ln 2 + r with |r| ≤ ln 2 / 2, so eˣ = 2ⁿ·eʳ and a short Taylor series gives eʳ.
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = rounded - ROUNDER;
    let r = x - n * LN_2[0] - n * LN_2[1];
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    match x {
        ..-40.0 => 0.0,
        88.0.. => f32::INFINITY,
        _ => series * power,
    }
}

/// The same to a relative 4e-16. It is 0 below e⁻⁷⁰⁸, and infinite above e⁷⁰⁹.
#[inline(always)]
pub(crate) fn exp_f64(x: f64) -> f64 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    // The first part has 32 bits, and the second carries ln 2 past its own rounding.
    const LN_2: [f64; 2] = [
        2_977_044_471.0 / (1u64 << 32) as f64,
        1.908_214_929_270_587_7e-10,
    ];
    /// 1/k! for k from 2 to 13.
    const SERIES: [f64; 12] = {
        let (mut terms, mut k) = ([0.5; 12], 1);
        while k < terms.len() {
            terms[k] = terms[k - 1] / (k + 2) as f64;
            k += 1;
        }
        terms
    };
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let n = rounded - ROUNDER;
    let r = x - n * LN_2[0] - n * LN_2[1];
    // In groups of four, which do not wait for each other.
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let group = |k: usize| SERIES[k] + r * SERIES[k + 1] + r2 * (SERIES[k + 2] + r * SERIES[k + 3]);
    let series = 1.0 + (r + r2 * (group(0) + r4 * (group(4) + r4 * group(8))));
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    match x {
        ..-708.0 => 0.0,
        709.0.. => f64::INFINITY,
        _ => series * power,
    }
}

/// ln(1 + x) for x from 0 to 1, to a relative 5e-7 and without branches.
#[inline(always)]
pub(crate) fn ln_1p(x: f32) -> f32 {
    // It is 2·artanh s, with s at most 1/3. The floor keeps the powers of s from being subnormal.
    let s = x / (2.0 + x);
    let q = (s * s).max(1e-12);
    let tail = 1.0 / 7.0 + q * (1.0 / 9.0 + q * (1.0 / 11.0));
    2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q * tail)))
}

/// The same to a relative 1e-12, at half the cost of the standard one.
#[inline(always)]
pub(crate) fn ln_1p_f64(x: f64) -> f64 {
    match x < 1e-4 {
        true => x * (1.0 - x * (0.5 - x / 3.0)),
        false => (1.0 + x).ln(),
    }
}
