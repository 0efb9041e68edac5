//! Sums of records weighted by a row's non-zeros. A table holds one record of `width` numbers for
//! each column.

use super::Lanes;
use crate::data::Row;
use crate::real::Real;

/// The width of a record that holds `lanes` numbers.
#[inline(always)]
pub(crate) fn record_width(lanes: usize) -> usize {
    match lanes {
        1 => 1,
        2..=4 => 4,
        _ => lanes.next_multiple_of(8),
    }
}

/// Evaluates `$body` for each [`Strip`] of a record of `$width`, or of a `$range` of its lanes, with
/// the constant `$lanes` as the strip's length. A strip is short enough for its sums to stay in
/// registers.
macro_rules! by_strip {
    ($width:expr, |$lanes:ident, $strip:ident| $body:expr) => {
        by_strip!($width, 0..$width, |$lanes, $strip| $body)
    };
    ($width:expr, $range:expr, |$lanes:ident, $strip:ident| $body:expr) => {{
        let (width, std::ops::Range { start: mut at, end }) = ($width, $range);
        if width == 1 {
            by_strip!(@ $lanes = 1, $strip = (1, 0), $body);
            at = end;
        }
        while end - at >= 32 {
            by_strip!(@ $lanes = 32, $strip = (width, at), $body);
            at += 32;
        }
        let rest = end - at;
        if rest > 1 {
            by_strip!(@ rest & [16, 8, 4, 2], $lanes, $strip = (width, end), $body);
        }
        if rest & 1 != 0 {
            by_strip!(@ $lanes = 1, $strip = (width, end - 1), $body);
        }
    }};
    (@ $rest:ident & [$($count:literal),+], $lanes:ident, $strip:ident = ($width:expr, $end:expr), $body:expr) => {$(
        if $rest & $count != 0 {
            by_strip!(@ $lanes = $count, $strip = ($width, $end - $rest % (2 * $count)), $body);
        }
    )+};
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
        let start = record * self.width;
        &table[start..start + self.width][self.at..][..N]
            .as_chunks()
            .0[0]
    }

    #[inline(always)]
    pub fn of_mut<T>(self, table: &mut [T], record: usize) -> &mut [T; N] {
        let start = record * self.width;
        &mut table[start..start + self.width][self.at..][..N]
            .as_chunks_mut()
            .0[0]
    }

    /// Σ a·record over the row's entries a.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pool<T: Real>(self, simd: Lanes, table: &[T], row: Row) -> [T; N] {
        if self.width == 1 {
            return [dot_row(simd, table, row); N];
        }
        let mut sums = [T::zero(); N];
        for (j, a) in row.iter() {
            sums = simd.mul_add([T::of(a.into()); N], *self.of(table, j), sums);
        }
        sums
    }

    /// The same, Σ ‖a·record‖², and on the way Σ a·record for one `other` lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pool_with_squares<T: Real>(
        self,
        simd: Lanes,
        table: &[T],
        row: Row,
        other: Strip<1>,
    ) -> ([T; N], T, T) {
        let ([mut sums, mut squares], mut sum) = ([[T::zero(); N]; 2], T::zero());
        for (j, a) in row.iter() {
            let (a, lanes) = (T::of(a.into()), *self.of(table, j));
            let scaled = simd.mul([a; N], lanes);
            sums = simd.mul_add([a; N], lanes, sums);
            squares = simd.mul_add(scaled, scaled, squares);
            sum += a * other.of(table, j)[0];
        }
        (sums, simd.total(squares), sum)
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
        if self.width == 1 && row.is_prefix() {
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
    rest.fold(simd.total(sums), |sum, (&j, &a)| {
        sum + table[j as usize] * T::of(a.into())
    })
}
