//! SIMD kernels, chosen at run time for the processor at hand. Each is tested against a plain twin.

mod cholesky;
mod elementwise;
mod lanes;
mod masked;
mod prefetch;
mod product;
mod records;
mod scores;
#[cfg(test)]
mod tests;
mod view;

use std::sync::LazyLock;

use pulp::{Simd, WithSimd};

pub(crate) use cholesky::Cholesky;
pub(crate) use elementwise::{
    add_scaled, all_finite, dot, exp, exp_f64, ln_1p, ln_1p_f64, norm, reduce, transpose,
};
pub(crate) use lanes::{Lanes, with_lanes};
pub(crate) use masked::{Pattern, masked_product};
pub(crate) use prefetch::{Upcoming, prefetch, prefetch_at};
pub(crate) use product::{Mode, product, unpadded_product};
pub(crate) use records::{GROUP, Strip, by_strip, gather, record_width, widen};
pub(crate) use scores::{add_rows, dot_rows};
pub(crate) use view::{Block, View, ViewMut};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// Plain Rust on groups of 16 bytes, which compilers map to any processor's basic vectors.
    Portable,
}

impl Level {
    /// All that this processor has, widest first, with their names.
    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", pulp::x86::V4::try_new().map(Self::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", pulp::x86::V3::try_new().map(Self::Avx2)),
            #[cfg(target_arch = "aarch64")]
            ("neon", pulp::aarch64::Neon::try_new().map(Self::Neon)),
            ("portable", Some(Self::Portable)),
        ];
        levels
            .into_iter()
            .filter_map(|(name, level)| Some((name, level?)))
    }

    fn register_bytes(self) -> usize {
        struct RegisterBytes;
        impl WithSimd for RegisterBytes {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                size_of::<S::f32s>()
            }
        }
        self.run(RegisterBytes)
    }

    #[inline(always)]
    fn run<K: WithSimd>(self, kernel: K) -> K::Output {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => Simd::vectorize(simd, kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => Simd::vectorize(simd, kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => Simd::vectorize(simd, kernel),
            Self::Portable => Simd::vectorize(pulp::Scalar128b, kernel),
        }
    }
}

/// The level that `ASVRG_SIMD` names, or else the widest.
static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let wanted = std::env::var("ASVRG_SIMD").unwrap_or_default();
    let found = Level::all()
        .find(|(name, _)| *name == wanted)
        .or(Level::all().next());
    found.map_or(Level::Portable, |(_, level)| level)
});

#[inline(always)]
fn dispatch<K: WithSimd>(kernel: K) -> K::Output {
    LEVEL.run(kernel)
}

/// Compiles `body` once for each instruction set and runs the best. Only code that is inlined into
/// it benefits, so mark it and what it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    dispatch(body)
}

/// As [`with_lanes`], for a body that leaves its vectors to the compiler.
#[inline(always)]
pub(crate) fn lightly_vectorized<R>(body: impl FnOnce() -> R) -> R {
    with_lanes(
        #[inline(always)]
        |_| body(),
    )
}

/// `len` rounded up to whole SIMD registers of `T`, and to the eights that records come in.
pub(crate) fn padded<T>(len: usize) -> usize {
    len.next_multiple_of((LEVEL.register_bytes() / size_of::<T>()).max(8))
}
