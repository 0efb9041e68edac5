//! The two floating-point types that the solvers run in.

use std::any::TypeId;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use aligned_vec::{AVec, ConstAlign};
use bytemuck::Pod;
use num_traits::{Float, NumAssign};
use pulp::Simd;

/// `f32`, the tuned path, or `f64`, for gradient checks and tight optima.
pub trait Real:
    Float
    + NumAssign
    + Into<f64>
    + Pod
    + Send
    + Sync
    + Debug
    + std::iter::Sum
    + serde::Serialize
    + serde::de::DeserializeOwned
    + Machine
{
    /// The nearest value to `value`.
    fn of(value: f64) -> Self;

    /// This value as an `f64`.
    fn wide(self) -> f64;
}

/// What the kernels and the shared vector need of a [`Real`]. Not exported, which seals that trait.
pub trait Machine: Sized {
    type Lanes<S: Simd>: Pod;
    /// An atomic of the same size.
    type Atomic: Sync;

    fn splat<S: Simd>(self, simd: S) -> Self::Lanes<S>;
    /// `a·b + c`, fused where the processor can.
    fn fused<S: Simd>(
        simd: S,
        a: Self::Lanes<S>,
        b: Self::Lanes<S>,
        c: Self::Lanes<S>,
    ) -> Self::Lanes<S>;
    fn total<S: Simd>(simd: S, lanes: Self::Lanes<S>) -> Self;
    fn load(cell: &Self::Atomic) -> Self;
    fn store(self, cell: &Self::Atomic);
    /// `exp`, in a form that vectorises.
    fn exponential(self) -> Self;
    /// `ln_1p` of a number from 0 to 1, likewise.
    fn log_one_plus(self) -> Self;
}

macro_rules! real {
    ($float:ident, $atomic:ident, $lanes:ident, $splat:ident, $fused:ident, $mul:ident, $add:ident, $sum:ident, $exp:path, $ln_1p:path) => {
        impl Real for $float {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
        }

        impl Machine for $float {
            type Lanes<S: Simd> = S::$lanes;
            type Atomic = $atomic;

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$lanes {
                simd.$splat(self)
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, a: S::$lanes, b: S::$lanes, c: S::$lanes) -> S::$lanes {
                // On its portable vectors pulp fuses in software, which is many times slower.
                if TypeId::of::<S>() == TypeId::of::<pulp::Scalar128b>() {
                    simd.$add(simd.$mul(a, b), c)
                } else {
                    simd.$fused(a, b, c)
                }
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, lanes: S::$lanes) -> Self {
                simd.$sum(lanes)
            }

            #[inline(always)]
            fn load(cell: &$atomic) -> Self {
                Self::from_bits(cell.load(Relaxed))
            }

            #[inline(always)]
            fn store(self, cell: &$atomic) {
                cell.store(self.to_bits(), Relaxed)
            }

            #[inline(always)]
            fn exponential(self) -> Self {
                $exp(self)
            }

            #[inline(always)]
            fn log_one_plus(self) -> Self {
                $ln_1p(self)
            }
        }
    };
}

real!(
    f32,
    AtomicU32,
    f32s,
    splat_f32s,
    mul_add_f32s,
    mul_f32s,
    add_f32s,
    reduce_sum_f32s,
    crate::kernel::exp,
    crate::kernel::ln_1p
);
real!(
    f64,
    AtomicU64,
    f64s,
    splat_f64s,
    mul_add_f64s,
    mul_f64s,
    add_f64s,
    reduce_sum_f64s,
    crate::kernel::exp_f64,
    crate::kernel::ln_1p_f64
);

/// A vector that starts on a cache line.
pub(crate) type Aligned<T> = AVec<T, ConstAlign<64>>;

pub(crate) fn zeros<T: Real>(len: usize) -> Aligned<T> {
    AVec::from_iter(64, std::iter::repeat_n(T::zero(), len))
}

pub(crate) fn aligned<T: Real>(values: &[T]) -> Aligned<T> {
    AVec::from_slice(64, values)
}
