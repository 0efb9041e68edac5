//! Something for each row of a table, worked out only once for each value that a chunk stores.

use std::sync::Arc;

/// For each row of a chunk, the position of its value. Without codes, each row has its own.
pub(super) type Codes = Option<Arc<Vec<u16>>>;

pub(crate) struct PerRow<T> {
    /// One for each chunk.
    pub parts: Vec<Part<T>>,
}

pub(crate) struct Part<T> {
    pub(super) items: Vec<T>,
    pub(super) codes: Codes,
}

impl<T: Copy> Part<T> {
    pub(crate) fn rows(&self) -> usize {
        (self.codes.as_ref()).map_or(self.items.len(), |codes| codes.len())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = T> {
        let (codes, own) = match &self.codes {
            Some(codes) => (&codes[..], &[][..]),
            None => (&[][..], &self.items[..]),
        };
        let items = &self.items[..];
        let shared = codes.iter().map(move |&code| items[usize::from(code)]);
        shared.chain(own.iter().copied())
    }

    /// The rows whose item passes the `test`.
    pub(crate) fn count(&self, test: impl Fn(T) -> bool) -> usize {
        match self.items.iter().filter(|&&item| test(item)).count() {
            0 => 0,
            passed if passed == self.items.len() => self.rows(),
            _ => self.iter().filter(|&item| test(item)).count(),
        }
    }

    /// Shows `visit` each of `rows`, which start at `top`, with its item.
    #[inline(always)]
    pub(crate) fn zip<R>(&self, top: usize, rows: impl Iterator<Item = R>, visit: impl Fn(R, T)) {
        let items = &self.items[..];
        match &self.codes {
            Some(codes) => (rows.zip(&codes[top..]))
                .for_each(|(row, &code)| visit(row, items[usize::from(code)])),
            None => (rows.zip(&items[top..])).for_each(|(row, &item)| visit(row, item)),
        }
    }
}

impl<T: Copy> PerRow<T> {
    pub(crate) fn rows(&self) -> usize {
        self.parts.iter().map(Part::rows).sum()
    }

    /// The item of each row.
    pub(crate) fn iter(&self) -> impl Iterator<Item = T> {
        self.parts.iter().flat_map(Part::iter)
    }

    /// Every item in the order that they appear, with fewer repeats than the rows have.
    pub(crate) fn items(&self) -> impl Iterator<Item = T> {
        (self.parts.iter()).flat_map(|part| part.items.iter().copied())
    }

    /// The rows whose item passes the `test`.
    pub(crate) fn count(&self, test: impl Fn(T) -> bool) -> usize {
        self.parts.iter().map(|part| part.count(&test)).sum()
    }

    pub(crate) fn map<U>(&self, convert: impl Fn(T) -> U) -> PerRow<U> {
        let converted = |part: &Part<T>| Part {
            items: part.items.iter().map(|&item| convert(item)).collect(),
            codes: part.codes.clone(),
        };
        PerRow {
            parts: self.parts.iter().map(converted).collect(),
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<T> {
        let mut all = Vec::with_capacity(self.rows());
        self.parts.iter().for_each(|part| all.extend(part.iter()));
        all
    }
}

impl<T> From<Vec<T>> for PerRow<T> {
    fn from(items: Vec<T>) -> Self {
        Self {
            parts: vec![Part { items, codes: None }],
        }
    }
}
