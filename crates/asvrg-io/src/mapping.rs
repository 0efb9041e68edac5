//! Memory maps: of files, and those behind the heap. This is the crate's only `unsafe` code.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use bytes::Bytes;

/// The contents of a regular file, which the system pages in and out as they are used.
pub(crate) fn map_file(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is never written, and asvrg replaces files by renaming, which leaves a map as
    // it was. That no other program changes an input while it is in use is the documented contract.
    let map = unsafe { memmap2::Mmap::map(file) }?;
    Ok(Bytes::from_owner(map))
}

/// Asks that fresh memory come in huge pages. Filling it then takes a few faults, where the
/// thousands for small pages would cost more than the parsing that fills it.
pub(crate) fn prefer_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = values.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let length = size_of_val(values).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the range lies within `values`, and this advice changes no contents.
            unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = values;
}

/// For a program to call before it starts threads. glibc maps 64 MB for the heap of each one, which
/// under `ulimit -v` would take away, unseen, memory that has just been checked for.
pub fn share_one_heap_under_a_limit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let mut limit = libc::rlimit {
            rlim_cur: libc::RLIM_INFINITY,
            rlim_max: libc::RLIM_INFINITY,
        };
        // SAFETY: the first call writes only to `limit`, and the second sets a number in malloc.
        unsafe {
            libc::getrlimit(libc::RLIMIT_AS, &raw mut limit);
            if limit.rlim_cur != libc::RLIM_INFINITY {
                libc::mallopt(libc::M_ARENA_MAX, 1);
            }
        }
    }
}

/// For a program to call before it reads. glibc would give the memory of each block of text back to
/// the system, only to fault it in again for the next.
pub fn keep_freed_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: each call sets a number in malloc.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 5 << 18);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

/// Gives the system the memory that [`keep_freed_blocks`] has kept.
pub(crate) fn release_freed_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
