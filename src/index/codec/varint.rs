//! Variable-length integers in unsigned LEB128.

/// The length in bytes of the longest encoding.
pub(super) const MAX_VARINT_BYTES: usize = 10;

/// Appends `value`. The caller reserves the capacity.
#[inline]
pub(super) fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Consumes one value from the start of `bytes`. Returns 0 if `bytes` is empty.
#[inline(always)]
pub(super) fn read_varint(bytes: &mut &[u8]) -> u64 {
    // Branchless path for up to three bytes.
    if let Some(word) = bytes.first_chunk().map(|&word| u32::from_le_bytes(word))
        && let stop_bit @ ..24 = (!word & 0x8080_8080).trailing_zeros()
    {
        let word = word & ((1 << stop_bit) - 1);
        *bytes = &bytes[stop_bit as usize / 8 + 1..];
        return (word & 0x7f | word >> 1 & 0x3f80 | word >> 2 & 0x1f_c000).into();
    }
    let (mut value, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        value |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            break;
        }
        shift = shift.wrapping_add(7);
    }
    value
}
