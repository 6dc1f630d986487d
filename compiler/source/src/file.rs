//! Reading a file.

use std::io::Read;
use std::path::Path;

use crate::Decoded;

/// The bytes of a file, or why not. A larger file, or a device without end, is refused.
pub fn read_file(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    let too_large = || format!("it is larger than the limit of {} MB", most_bytes >> 20);
    let file = std::fs::File::open(path).map_err(|cause| cause.to_string())?;
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    if length > most_bytes {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(most_bytes + 1).read_to_end(&mut bytes).map_err(|cause| cause.to_string())?;
    if bytes.len() as u64 > most_bytes { Err(too_large()) } else { Ok(bytes) }
}

/// The text of a file in which every character counts. The error names the file.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String, String> {
    let text = read_file(path, most_bytes).and_then(|bytes| Ok(Decoded::of(&bytes)?.exact()?.into_owned()));
    text.map_err(|cause| format!("`{}` cannot be read: {cause}", path.display()))
}
