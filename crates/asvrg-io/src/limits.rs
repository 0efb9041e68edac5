//! The sizes past which input is refused, so that a mistake gets a message and not the OOM killer.

use std::io;

use sysinfo::System;

/// Features in a row of model input.
pub(crate) const MOST_FEATURES: usize = 1 << 30;
/// Columns in a table.
pub(crate) const MOST_COLUMNS: usize = 1_000_000;
/// Classes of a target.
pub(crate) const MOST_CLASSES: usize = 100_000;
/// Bytes in a line of text, or in a CSV row of several lines.
pub(crate) const MOST_LINE_BYTES: usize = 1 << 27;

/// Smaller requests, such as for a block of text, are not worth a question to the system.
const SMALL: usize = 2 << 20;
/// Left over for the small allocations that are not checked.
const HEADROOM: usize = 32 << 20;

/// Checks that `bytes` more can be used, given the free memory, the limit of the container and
/// that on the address space.
///
/// # Errors
/// Of the kind `OutOfMemory`, saying how much was needed.
pub fn require_memory(bytes: usize) -> io::Result<()> {
    if bytes < SMALL {
        return Ok(());
    }
    let needed = bytes.saturating_add(HEADROOM);
    let obstacle = match free_memory() {
        Some(free) if free < needed as u64 => format!("only {} MB are free", free / 1_000_000),
        _ if !has_address_space(needed) => "this process may not have that much".to_owned(),
        _ => return Ok(()),
    };
    let megabytes = needed / 1_000_000;
    Err(io::Error::new(
        io::ErrorKind::OutOfMemory,
        format!("it needs about {megabytes} MB more memory, and {obstacle}"),
    ))
}

/// Whether so many bytes of a mapped file might not stay in memory beside a fit. It does not go by
/// what is free just now, so that the same command makes the same choice.
pub(crate) fn is_large(bytes: usize) -> bool {
    const SURELY: usize = 1 << 30;
    let mut system = System::new();
    system.refresh_memory();
    let in_container = (system.total_memory() > 0).then(|| system.cgroup_limits());
    let memory = in_container
        .flatten()
        .map_or(system.total_memory(), |limits| limits.total_memory);
    bytes >= SURELY || bytes as u64 > memory / 4 || !has_address_space(bytes)
}

/// Pages that are never touched cost nothing, so this tries `ulimit -v` alone.
pub(crate) fn has_address_space(bytes: usize) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new())
        .try_reserve_exact(bytes)
        .is_ok()
}

fn free_memory() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    // Zero means that the system does not say.
    if system.total_memory() == 0 {
        return None;
    }
    // A container's own figure for free memory counts the file cache as used.
    let in_container = system.cgroup_limits().map_or(u64::MAX, |limits| {
        limits.total_memory.saturating_sub(limits.rss)
    });
    Some(in_container.min(system.available_memory() + system.free_swap()))
}

/// Makes room for `more` values. Growth is by a quarter, so that little address space lies idle;
/// allocators grow large blocks by remapping, not copying.
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> io::Result<()> {
    if values.capacity() - values.len() >= more {
        return Ok(());
    }
    reserve_exact(values, more.max(values.len() / 4))
}

pub(crate) fn reserve_exact<T>(values: &mut Vec<T>, more: usize) -> io::Result<()> {
    require_memory(more.saturating_mul(size_of::<T>()))?;
    Ok(values.try_reserve_exact(more)?)
}

/// `vec![T::default(); len]`, if there is memory for it.
pub(crate) fn zeros<T: Clone + Default>(len: usize) -> io::Result<Vec<T>> {
    require_memory(len.saturating_mul(size_of::<T>()))?;
    let mut values = vec![T::default(); len];
    crate::mapping::prefer_huge_pages(&mut values);
    Ok(values)
}
