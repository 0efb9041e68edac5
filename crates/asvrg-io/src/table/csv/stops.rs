//! Lists the delimiters and line ends of a stretch of text, 64 bytes at a time.

use wide::i8x16;

/// The bytes that are searched at once, one for each bit of a word.
const WINDOW: usize = 64;

/// A stretch is short enough to stay in cache, but has the lines to pay for a visit to each column.
const STRETCH_BYTES: usize = 1 << 14;
const STRETCH_LINES: usize = 32;

pub(super) struct Stops {
    pub delimiter: u8,
    all: Positions,
    line_ends: Positions,
    /// The bytes of the stretch.
    pub length: usize,
    /// Whether no cell starts or ends with a quote or with what may be a space.
    pub is_tidy: bool,
}

impl Stops {
    pub(super) fn new(delimiter: u8) -> Self {
        Self {
            delimiter,
            all: Positions::default(),
            line_ends: Positions::default(),
            length: 0,
            is_tidy: true,
        }
    }

    /// The position just before the stretch, and then every stop in it.
    #[inline]
    pub(super) fn all(&self) -> &[u32] {
        &self.all.room[..self.all.len]
    }

    /// The end of the text is one too.
    #[inline]
    pub(super) fn line_ends(&self) -> &[u32] {
        &self.line_ends.room[..self.line_ends.len]
    }

    /// Moves to the stretch at `start`, where a line begins.
    pub(super) fn list(&mut self, bytes: &[u8], start: usize) {
        (self.all.len, self.line_ends.len) = (0, 0);
        self.all.extend::<1>((start as u32).wrapping_sub(1), 1);
        // What the last byte of the window before was.
        let (mut after_stop, mut after_odd) = (1, 0);
        let (mut at, mut odd_edges) = (start, 0);
        while at <= bytes.len()
            && (at - start < STRETCH_BYTES || self.line_ends.len < STRETCH_LINES)
        {
            let [stops, line_ends, odd] = match bytes[at..].first_chunk() {
                Some(window) => self.classify(window),
                None => {
                    let (rest, mut window) = (&bytes[at..], [b'a'; WINDOW]);
                    window[..rest.len()].copy_from_slice(rest);
                    window[rest.len()] = b'\n';
                    let within = u64::MAX >> (WINDOW - 1 - rest.len());
                    self.classify(&window).map(|bits| bits & within)
                }
            };
            self.all.extend::<12>(at as u32, stops);
            self.line_ends.extend::<2>(at as u32, line_ends);
            odd_edges |= (stops << 1 | after_stop) & odd | (odd << 1 | after_odd) & stops;
            (after_stop, after_odd) = (stops >> 63, odd >> 63);
            at += WINDOW;
        }
        (self.length, self.is_tidy) = (at - start, odd_edges == 0);
    }

    /// A bit for each stop, for each line end, and for each other byte that a tidy cell has at
    /// neither end.
    #[inline]
    fn classify(&self, window: &[u8; WINDOW]) -> [u64; 3] {
        let each = |byte: u8| i8x16::splat(byte as i8);
        let mut bits = [0; 3];
        for (part, &lanes) in window.as_chunks::<16>().0.iter().enumerate() {
            let lanes: i8x16 = bytemuck::cast(lanes);
            let line_ends = lanes.simd_eq(each(b'\n')) | lanes.simd_eq(each(b'\r'));
            let stops = line_ends | lanes.simd_eq(each(self.delimiter));
            // As signed numbers, the bytes beyond ASCII are below the space.
            let odd = lanes.simd_lt(each(b'!')) | lanes.simd_eq(each(b'"'));
            for (bits, found) in bits.iter_mut().zip([stops, line_ends, odd & !stops]) {
                *bits |= u64::from(found.to_bitmask()) << (16 * part);
            }
        }
        bits
    }
}

/// A list that may be written past its end.
#[derive(Default)]
struct Positions {
    room: Vec<u32>,
    len: usize,
}

impl Positions {
    /// Adds the set `bits`, counted from `first`. Writing `STEP` at a time, needed or not, spares
    /// the branch that would be mispredicted at the last one.
    #[inline(always)]
    fn extend<const STEP: usize>(&mut self, first: u32, mut bits: u64) {
        loop {
            if self.room.len() < self.len + STEP {
                self.room.resize(2 * (self.len + STEP), 0);
            }
            let mut found = 0;
            for position in &mut self.room[self.len..][..STEP] {
                *position = first.wrapping_add((bits | 1 << 63).trailing_zeros());
                found += usize::from(bits != 0);
                bits &= bits.wrapping_sub(1);
            }
            self.len += found;
            if bits == 0 {
                return;
            }
        }
    }
}
