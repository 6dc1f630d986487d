//! The words of a parcel. States that are found together are alike, so only the bytes in which each differs from
//! the one before go to another machine. That costs less than to encrypt and copy the others.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Freight {
    Plain(Vec<u64>),
    /// For each word, a byte that says which of its bytes differ, and then those differences.
    Squeezed {
        words: usize,
        stride: usize,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
}

impl Freight {
    /// Each word is compared with the one `stride` before it.
    pub fn squeezed(words: &[u64], stride: usize) -> Freight {
        let (mut bytes, mut end) = (vec![0; 9 * words.len() + 8], 0);
        for (at, word) in words.iter().enumerate() {
            let difference = word ^ at.checked_sub(stride).map_or(0, |before| words[before]);
            let (room, mut flags, mut length) = (&mut bytes[end..end + 9], 0, 1);
            for (position, byte) in difference.to_le_bytes().into_iter().enumerate() {
                room[length] = byte;
                flags |= u8::from(byte != 0) << position;
                length += usize::from(byte != 0);
            }
            (room[0], end) = (flags, end + length);
        }
        // The last word is read like the others, nine bytes at a time.
        bytes.truncate(end + 8);
        Freight::Squeezed { words: words.len(), stride, bytes }
    }

    pub fn into_words(self) -> Vec<u64> {
        let (mut words, stride, bytes) = match self {
            Freight::Plain(words) => return words,
            Freight::Squeezed { words, stride, bytes } => (vec![0; words], stride, bytes),
        };
        let mut end = 0;
        for at in 0..words.len() {
            let (given, mut difference, mut length) = (&bytes[end..end + 9], 0, 1);
            for position in 0..8 {
                let flag = given[0] >> position & 1;
                difference |= u64::from(given[length] * flag) << (8 * position);
                length += usize::from(flag);
            }
            words[at] = difference ^ at.checked_sub(stride).map_or(0, |before| words[before]);
            end += length;
        }
        words
    }
}
