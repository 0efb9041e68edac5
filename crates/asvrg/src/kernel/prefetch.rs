//! A hint to the cache.
#![allow(unsafe_code)]

/// The most that is asked for at once. The hardware follows a longer stream by itself.
const MOST_BYTES: usize = 4096;

/// Starts loading `values`, which will be read soon.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    let bytes = size_of_val(values).min(MOST_BYTES);
    for offset in (0..bytes).step_by(64) {
        prefetch_at(values, offset / size_of::<T>());
    }
    prefetch_at(values, (bytes / size_of::<T>()).saturating_sub(1));
}

/// Starts loading the cache line of one of `values`. The index may be past their end.
#[inline(always)]
pub(crate) fn prefetch_at<T>(values: &[T], index: usize) {
    let _address = values.as_ptr().wrapping_add(index.min(values.len()));
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it accesses no memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Two stretches of memory that will be read soon.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upcoming<'a>(pub [&'a [u8]; 2]);

impl Upcoming<'_> {
    /// Starts loading one cache line of each.
    #[inline(always)]
    pub fn load_at(self, offset: usize) {
        self.0.iter().for_each(|bytes| prefetch_at(bytes, offset));
    }

    /// Starts loading each from `offset` on.
    #[inline(always)]
    pub fn load_from(self, offset: usize) {
        for bytes in self.0.iter().filter(|bytes| offset < bytes.len()) {
            prefetch(&bytes[offset..]);
        }
    }
}
