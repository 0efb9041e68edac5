//! A column as its distinct values and a code for each row.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::PerRow;
use super::cells::{Cells, SHORT};

pub(crate) struct Dictionary<'a> {
    /// In the order that they appear.
    pub values: Vec<&'a str>,
    /// For each row, a position in `values`.
    pub codes: PerRow<u32>,
}

impl<'a> Dictionary<'a> {
    pub(super) fn of(chunks: impl Iterator<Item = &'a Cells>) -> Self {
        let (mut values, mut known) = (Vec::new(), Interner::new());
        let part = |cells: &'a Cells| {
            let mut codes = vec![0; cells.ranges().len()];
            known.encode(cells.text(), cells.ranges(), &mut codes, &mut |value| {
                values.push(value);
                values.len() as u32 - 1
            });
            cells.for_rows(codes)
        };
        let parts = chunks.map(part).collect();
        Self {
            values,
            codes: PerRow { parts },
        }
    }

    /// The first row that has one of the values.
    pub(crate) fn row_of(&self, value: usize) -> usize {
        let mut codes = self.codes.iter();
        codes.position(|code| code as usize == value).unwrap_or(0)
    }
}

/// The codes of the values seen so far. The narrower a key, the quicker it is found.
pub(super) struct Interner<'a> {
    tiny: WordMap<1>,
    short: WordMap<{ SHORT / 8 }>,
    long: HashMap<&'a str, u32>,
}

/// Gives a new value its code.
type Add<'a, 'f> = &'f mut dyn FnMut(&'a str) -> u32;

impl<'a> Interner<'a> {
    pub(super) fn new() -> Self {
        Self {
            tiny: WordMap::new(),
            short: WordMap::new(),
            long: HashMap::default(),
        }
    }

    /// Fills `codes` with those of some `ranges` of `text`.
    #[inline(never)]
    pub(super) fn encode<C: TryFrom<u32> + Default>(
        &mut self,
        text: &'a str,
        ranges: impl Iterator<Item = Range<usize>>,
        codes: &mut [C],
        add: Add<'a, '_>,
    ) {
        for (code, Range { start, end }) in codes.iter_mut().zip(ranges) {
            let length = end.wrapping_sub(start);
            let padded = text.as_bytes().get(start..start + SHORT);
            let guess = match padded.and_then(<[u8]>::first_chunk) {
                Some(padded) if length <= 8 => self.tiny.guess(key(padded, length)),
                Some(padded) if length <= SHORT => self.short.guess(key(padded, length)),
                _ => None,
            };
            let found = guess
                .unwrap_or_else(|| self.search(&text[start..end], text.as_bytes(), start, add));
            *code = found.try_into().unwrap_or_default();
        }
    }

    /// `value` is at `start` in `text`.
    #[inline(never)]
    fn search(&mut self, value: &'a str, text: &[u8], start: usize, add: Add<'a, '_>) -> u32 {
        let mut last = [0; SHORT];
        let padded = match text[start..].first_chunk() {
            _ if value.len() > SHORT => {
                return *self.long.entry(value).or_insert_with(|| add(value));
            }
            Some(padded) => padded,
            None => {
                last[..value.len()].copy_from_slice(value.as_bytes());
                &last
            }
        };
        match value.len() {
            length @ ..=8 => self.tiny.code(key(padded, length), || add(value)),
            length => self.short.code(key(padded, length), || add(value)),
        }
    }
}

/// The first `length` bytes, padded with 0xFF, which UTF-8 never has.
#[inline(always)]
fn key<const WORDS: usize>(bytes: &[u8; SHORT], length: usize) -> [u64; WORDS] {
    const PADDING: [u8; 2 * SHORT] = bytemuck::must_cast([[0_u8; SHORT], [0xFF; SHORT]]);
    let padding = &PADDING[SHORT - length..][..SHORT];
    let word = |bytes: &[u8], index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
    std::array::from_fn(|index| word(bytes, index) | word(padding, index))
}

/// A map so empty that the first slot tried is nearly always the right one. With a general map,
/// these look-ups take as long as all the rest of reading a table.
struct WordMap<const WORDS: usize> {
    /// Positions in `entries`, or 0. Their number is a power of two.
    slots: Vec<u32>,
    /// The first one matches no text.
    entries: Vec<([u64; WORDS], u32)>,
    multipliers: [u64; WORDS],
}

impl<const WORDS: usize> WordMap<WORDS> {
    const SLOTS_PER_ENTRY: usize = 4;

    fn new() -> Self {
        let random = RandomState::default();
        Self {
            slots: vec![0; 8],
            entries: vec![([u64::MAX - 1; WORDS], 0)],
            multipliers: std::array::from_fn(|word| random.hash_one(word) | 1),
        }
    }

    #[inline(always)]
    fn first_slot(&self, key: [u64; WORDS]) -> usize {
        let products = key.into_iter().zip(self.multipliers);
        let sum = products.fold(0, |sum, (word, multiplier)| {
            let product = u128::from(word) * u128::from(multiplier);
            sum ^ product as u64 ^ (product >> 64) as u64
        });
        // Values that differ in a few digits must not land in a row.
        (sum.wrapping_mul(self.multipliers[0]) >> 32) as usize & (self.slots.len() - 1)
    }

    #[inline(always)]
    fn code_in(&self, slot: usize, key: [u64; WORDS]) -> Option<u32> {
        let (other, code) = self.entries[self.slots[slot] as usize];
        (0..WORDS)
            .all(|word| key[word] == other[word])
            .then_some(code)
    }

    /// The code of a key, if it is in its first slot.
    #[inline(always)]
    fn guess(&self, key: [u64; WORDS]) -> Option<u32> {
        self.code_in(self.first_slot(key), key)
    }

    /// The slot that holds a key, or else the one that would.
    #[inline(always)]
    fn slot(&self, key: [u64; WORDS]) -> usize {
        let mut slot = self.first_slot(key);
        while self.slots[slot] != 0 && self.code_in(slot, key).is_none() {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    #[inline(always)]
    fn code(&mut self, key: [u64; WORDS], add: impl FnOnce() -> u32) -> u32 {
        let slot = self.slot(key);
        self.code_in(slot, key).unwrap_or_else(|| {
            let code = add();
            self.slots[slot] = self.entries.len() as u32;
            self.entries.push((key, code));
            if self.entries.len() * Self::SLOTS_PER_ENTRY > self.slots.len() {
                self.grow();
            }
            code
        })
    }

    #[cold]
    fn grow(&mut self) {
        // Quickly while the table is small, as each step moves every entry.
        let factor = if self.slots.len() < 1 << 15 { 16 } else { 2 };
        self.slots = vec![0; factor * self.slots.len()];
        for entry in 1..self.entries.len() {
            let slot = self.slot(self.entries[entry].0);
            self.slots[slot] = entry as u32;
        }
    }
}
