//! Numbers that are in memory or in a mapped file.

use std::ops::Deref;
use std::{fmt, io};

use bytemuck::Pod;
use bytes::Bytes;

use crate::limits::require_memory;

/// A slice of numbers that is either owned or part of a mapped file.
#[derive(Clone)]
pub struct Buffer<T>(Backing<T>);

#[derive(Clone)]
enum Backing<T> {
    Owned(Vec<T>),
    /// Aligned for `T`.
    Mapped(Bytes),
}

impl<T: Pod> Buffer<T> {
    /// The numbers that `bytes` hold in this machine's order; a copy only if they are not aligned.
    pub(crate) fn of_bytes(bytes: Bytes) -> Self {
        match bytemuck::try_cast_slice::<_, T>(&bytes) {
            Ok(_) => Self(Backing::Mapped(bytes)),
            Err(_) => bytemuck::pod_collect_to_vec(&bytes).into(),
        }
    }

    /// The numbers, which are copied if they are mapped.
    pub fn into_vec(self) -> Vec<T> {
        match self.0 {
            Backing::Owned(values) => values,
            Backing::Mapped(_) => self.to_vec(),
        }
    }

    pub(crate) fn is_mapped(&self) -> bool {
        matches!(self.0, Backing::Mapped(_))
    }

    /// Checks that there is memory for [`Self::to_mut`].
    pub(crate) fn require_room(&self) -> io::Result<()> {
        require_memory(usize::from(self.is_mapped()) * size_of_val::<[T]>(self))
    }

    /// The numbers to change, which are first copied if they are mapped.
    pub(crate) fn to_mut(&mut self) -> &mut Vec<T> {
        match self.0 {
            Backing::Owned(ref mut values) => values,
            Backing::Mapped(_) => {
                *self = self.to_vec().into();
                self.to_mut()
            }
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Backing::Owned(values) => values,
            Backing::Mapped(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self(Backing::Owned(values))
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Pod + PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
