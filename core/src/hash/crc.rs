//! The CRCs, from the `crc32fast` and `crc` crates.

use crc::{CRC_16_XMODEM, Crc, Table};

use crate::keys::Keys;

static XMODEM: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

pub(super) fn crc32_of_each(keys: Keys<'_>, hashes: &mut [u32]) {
    // Making a hasher asks the processor what it supports; copying one does not.
    let fresh = crc32fast::Hasher::new();
    for (hash, key) in hashes.iter_mut().zip(keys.iter()) {
        let mut hasher = fresh.clone();
        hasher.update(key);
        *hash = hasher.finalize();
    }
}

pub(super) fn xmodem(key: &[u8]) -> u32 {
    XMODEM.checksum(key).into()
}

/// An unmasked register keeps, above the CRC, the high bytes that the last two steps shifted out.
pub(super) fn xmodem_unmasked(key: &[u8]) -> u32 {
    let (head, tail) = key.split_at(key.len().saturating_sub(2));
    tail.iter().fold(xmodem(head), |register, byte| {
        let mut digest = XMODEM.digest_with_initial(register as u16);
        digest.update(&[*byte]);
        (register << 8) & 0xFFFF_0000 | u32::from(digest.finalize())
    })
}
