//! Sums of records weighted by a row's non-zeros. A table holds one record of `width` numbers for
//! each column.

use super::Lanes;
use crate::data::Row;
use crate::real::Real;

/// The width of a record that holds `lanes` numbers.
pub(crate) fn record_width(lanes: usize) -> usize {
    match lanes {
        1 => 1,
        2..=4 => 4,
        _ => lanes.next_multiple_of(8),
    }
}

/// Evaluates `$body` for each [`Strip`] of a record of `$width`, with the constant `$lanes` as the
/// strip's length. A strip is short enough for its sums to stay in registers.
macro_rules! by_strip {
    ($width:expr, |$lanes:ident, $strip:ident| $body:expr) => {{
        let (width, mut at) = ($width, 0);
        while width - at >= 32 {
            by_strip!(@ $lanes = 32, $strip = (width, at), $body);
            at += 32;
        }
        if width & 16 != 0 {
            by_strip!(@ $lanes = 16, $strip = (width, at), $body);
        }
        if width & 8 != 0 {
            by_strip!(@ $lanes = 8, $strip = (width, width - 8), $body);
        }
        if width == 4 {
            by_strip!(@ $lanes = 4, $strip = (4, 0), $body);
        }
        if width == 1 {
            by_strip!(@ $lanes = 1, $strip = (1, 0), $body);
        }
    }};
    (@ $lanes:ident = $count:literal, $strip:ident = ($width:expr, $at:expr), $body:expr) => {{
        const $lanes: usize = $count;
        let $strip = $crate::kernel::Strip::<$lanes> {
            width: $width,
            at: $at,
        };
        $body
    }};
}
pub(crate) use by_strip;

/// The lanes `at..at + N` of each record in a table.
#[derive(Clone, Copy)]
pub(crate) struct Strip<const N: usize> {
    pub width: usize,
    pub at: usize,
}

impl<const N: usize> Strip<N> {
    #[inline(always)]
    pub fn of<T>(self, table: &[T], record: usize) -> &[T; N] {
        let start = record * self.width + self.at;
        &table[start..start + N].as_chunks().0[0]
    }

    #[inline(always)]
    pub fn of_mut<T>(self, table: &mut [T], record: usize) -> &mut [T; N] {
        let start = record * self.width + self.at;
        &mut table[start..start + N].as_chunks_mut().0[0]
    }

    /// Σ a·record and, if `SQUARES`, Σ (a·record)², over the row's entries a.
    #[inline(always)]
    pub fn pool<T: Real, const SQUARES: bool>(
        self,
        simd: Lanes,
        table: &[T],
        row: Row,
    ) -> [[T; N]; 2] {
        if N == 1 && !SQUARES {
            return [[dot_row(simd, table, row); N], [T::zero(); N]];
        }
        let [mut sums, mut squares] = [[T::zero(); N]; 2];
        for (j, a) in row.iter() {
            let (a, record) = ([T::of(a.into()); N], *self.of(table, j));
            sums = simd.mul_add(a, record, sums);
            if SQUARES {
                let scaled = simd.mul(a, record);
                squares = simd.mul_add(scaled, scaled, squares);
            }
        }
        [sums, squares]
    }

    /// Adds `factors[k]·direction` to the record of the row's k-th entry.
    #[inline(always)]
    pub fn scatter<T: Real, F: Real>(
        self,
        simd: Lanes,
        table: &mut [T],
        (row, factors): (Row, &[F]),
        direction: [T; N],
    ) {
        if N == 1 && row.is_prefix() {
            let pairs = table[..row.indices.len()].iter_mut().zip(factors);
            return pairs.for_each(|(w, factor)| *w += T::of(factor.wide()) * direction[0]);
        }
        for (&j, factor) in row.indices.iter().zip(factors) {
            let record = self.of_mut(table, j as usize);
            *record = simd.mul_add([T::of(factor.wide()); N], direction, *record);
        }
    }
}

/// The entries of a row that are taken at once where records are single numbers.
pub(crate) const GROUP: usize = 8;

/// The numbers in `table` for the `group`-th group of a row's entries, whose `indices` need no
/// reading if the row is a `prefix`.
#[inline(always)]
pub(crate) fn gather<T: Real>(
    table: &[T],
    (group, indices): (usize, &[u32; GROUP]),
    prefix: bool,
) -> [T; GROUP] {
    if prefix {
        return table.as_chunks().0[group];
    }
    let mut lanes = [T::zero(); GROUP];
    for l in 0..GROUP {
        lanes[l] = table[indices[l] as usize];
    }
    lanes
}

#[inline(always)]
pub(crate) fn widen<T: Real>(values: &[f32; GROUP]) -> [T; GROUP] {
    let mut lanes = [T::zero(); GROUP];
    for l in 0..GROUP {
        lanes[l] = T::of(values[l].into());
    }
    lanes
}

/// The sum of a group's lanes.
#[inline(always)]
pub(crate) fn total<T: Real>(lanes: [T; GROUP]) -> T {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6]))
        + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

#[inline(always)]
fn dot_row<T: Real>(simd: Lanes, table: &[T], row: Row) -> T {
    let (indices, values) = (
        row.indices.as_chunks::<GROUP>(),
        row.values.as_chunks::<GROUP>(),
    );
    let mut sums = [T::zero(); GROUP];
    if row.is_prefix() {
        for (weights, values) in table.as_chunks().0.iter().zip(values.0) {
            sums = simd.mul_add(*weights, widen(values), sums);
        }
    } else {
        for (indices, values) in indices.0.iter().zip(values.0) {
            sums = simd.mul_add(gather(table, (0, indices), false), widen(values), sums);
        }
    }
    let rest = indices.1.iter().zip(values.1);
    rest.fold(total(sums), |sum, (&j, &a)| {
        sum + table[j as usize] * T::of(a.into())
    })
}
