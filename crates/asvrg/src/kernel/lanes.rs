//! Arithmetic on short arrays, in explicit SIMD.
//!
//! Left to itself, the compiler scrambles the lanes of sums that are carried round a loop.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::Simd;

use crate::real::Real;

/// The instruction set that [`with_lanes`] compiled its body for. Each copy of the body has a
/// constant one, so matching on it costs nothing.
#[derive(Clone, Copy)]
pub(crate) enum Lanes {
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    Portable,
}

/// As [`vectorized`](super::vectorized), for code that waits on memory and so gains nothing from
/// more than AVX2.
#[inline(always)]
pub(crate) fn with_lanes<R>(body: impl FnOnce(Lanes) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = match *super::LEVEL {
        super::Level::Avx512(simd) => Some(*simd),
        super::Level::Avx2(simd) => Some(simd),
        super::Level::Portable => None,
    } {
        return Simd::vectorize(
            simd,
            #[inline(always)]
            || body(Lanes::Avx2(simd)),
        );
    }
    body(Lanes::Portable)
}

// Without optimisation, every inlined copy would add to a stack frame of megabytes.
impl Lanes {
    /// a·b + c.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_add<T: Real, const N: usize>(self, a: [T; N], b: [T; N], c: [T; N]) -> [T; N] {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => mul_add(simd, a, b, c),
            Self::Portable => mul_add(pulp::Scalar128b, a, b, c),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul<T: Real, const N: usize>(self, a: [T; N], b: [T; N]) -> [T; N] {
        self.mul_add(a, b, [T::neg_zero(); N])
    }

    /// The sum of the lanes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn total<T: Real, const N: usize>(self, lanes: [T; N]) -> T {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => total(simd, lanes),
            Self::Portable => total(pulp::Scalar128b, lanes),
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn mul_add<T: Real, S: Simd, const N: usize>(
    simd: S,
    a: [T; N],
    b: [T; N],
    mut c: [T; N],
) -> [T; N] {
    let lanes = size_of::<T::Lanes<S>>() / size_of::<T>();
    for first in (0..N / lanes).map(|register| register * lanes) {
        let read = |values: &[T; N]| pod_read_unaligned(cast_slice(&values[first..first + lanes]));
        let sums = T::fused(simd, read(&a), read(&b), read(&c));
        cast_slice_mut(&mut c[first..first + lanes]).copy_from_slice(bytes_of(&sums));
    }
    for l in N - N % lanes..N {
        c[l] += a[l] * b[l];
    }
    c
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn total<T: Real, S: Simd, const N: usize>(simd: S, values: [T; N]) -> T {
    let lanes = size_of::<T::Lanes<S>>() / size_of::<T>();
    if N < lanes {
        return values.into_iter().sum();
    }
    let read =
        |register: usize| pod_read_unaligned(cast_slice(&values[register * lanes..][..lanes]));
    let mut sums = read(0);
    for register in 1..N / lanes {
        sums = T::fused(simd, T::one().splat(simd), read(register), sums);
    }
    T::total(simd, sums)
}
