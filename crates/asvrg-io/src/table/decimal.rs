//! Reads the commonest kind of number, such as `-12.75`, without a branch on its sign or length.
//! Those cannot be predicted, and are most of the time that a general parser takes.

use wide::u8x16;

/// The end of a text, whose last bytes are a number.
pub(super) type Tail = [u8; 17];

const POWERS: [f64; 16] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
];

/// The number in the last `length` bytes, if they are digits with at most a minus and a point.
#[inline(always)]
pub(super) fn short_decimal(tail: &Tail, length: usize) -> Option<f64> {
    if !(1..=15).contains(&length) {
        return None;
    }
    let is_negative = tail[17 - length] == b'-';
    let unsigned = length - usize::from(is_negative);
    let text = lanes(&tail[1..]);
    let points = (text.simd_eq(u8x16::splat(b'.')) & last(unsigned)).to_bitmask();
    // What comes before the last point moves up to take its place.
    let unmoved = ((points << 16 | 1 << 15).leading_zeros() as usize).min(16);
    let (count, decimals) = (unsigned - usize::from(points != 0), unmoved % 16);
    let closed_up = text & last(unmoved) | lanes(tail) & !last(unmoved);
    let digits = (closed_up - u8x16::splat(b'0')) & last(count);
    if count == 0 || !digits.min(u8x16::splat(9)).simd_eq(digits).all() {
        return None;
    }
    // Both numbers are exact, so their quotient is rounded correctly.
    let [high, low] = bytemuck::cast::<_, [[u8; 8]; 2]>(digits).map(u64::from_le_bytes);
    let whole = eight_digits(high) * 100_000_000 + eight_digits(low);
    let size = whole as i64 as f64 / POWERS[decimals];
    Some(f64::from_bits(
        size.to_bits() | u64::from(is_negative) << 63,
    ))
}

#[inline(always)]
fn lanes(bytes: &[u8]) -> u8x16 {
    bytemuck::pod_read_unaligned(&bytes[..16])
}

/// All the bits of the last `count` lanes.
#[inline(always)]
fn last(count: usize) -> u8x16 {
    const RAMP: [u8; 32] = bytemuck::must_cast([[0_u8; 16], [0xFF; 16]]);
    lanes(&RAMP[count..])
}

/// Joins neighbours into pairs, fours and then all eight. The first digit is the lowest byte.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xFFFF_FFFF
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_read_at_all_is_read_as_by_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for _ in 0..100_000 {
            let mut text: Tail = std::array::from_fn(|_| random.u8(b'0'..=b'9'));
            let length = random.usize(..=16);
            for _ in 0..random.usize(..3) {
                text[random.usize(..17)] = [b'.', b'.', b'-', random.u8(..)][random.usize(..4)];
            }
            if length > 0 && random.bool() {
                text[17 - length] = b'-';
            }
            if let Some(number) = short_decimal(&text, length) {
                let cell = str::from_utf8(&text[17 - length..]).unwrap();
                assert_eq!(
                    cell.parse().map(f64::to_bits),
                    Ok(number.to_bits()),
                    "{cell}"
                );
                read += 1;
            }
        }
        assert!(read > 50_000);
    }
}
