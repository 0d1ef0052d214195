//! Bytes as text. A file is UTF-8, unless a byte order mark says that it is UTF-16.

use std::borrow::Cow;
use std::io::Read;

/// What to tell whoever sent bytes that are not text.
pub const NOT_TEXT: &str = "has bytes that are not UTF-8 text; save the file as UTF-8";

/// The text without its byte order mark, and whether any bytes were not text. Those become U+FFFD.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    (text, damaged)
}

/// The same for a stream, except that bytes which are not UTF-8 pass as they are, so that the
/// reader can say where they stand.
pub fn decode_stream<R: Read>(input: R) -> Decoded<R> {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

pub type Decoded<R> = encoding_rs_io::DecodeReaderBytes<R, Vec<u8>>;

/// The line, from 1, on which the byte at `offset` stands.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
}
