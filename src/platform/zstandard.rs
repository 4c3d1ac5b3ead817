//! A streaming decoder of Zstandard frames, with the C library's error codes as kinds of error, so that running out of
//! memory is not reported as a damaged file. It is in `platform` because the WebAssembly build has a stub in its place.

use std::io;

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;
use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer, get_error_name};

pub struct Decoder(DCtx<'static>);

pub struct Step {
    /// 0 once a frame has ended.
    pub remaining: usize,
    pub bytes_read: usize,
    pub bytes_written: usize,
}

impl Decoder {
    pub fn new() -> io::Result<Self> {
        DCtx::try_create().map(Self).ok_or(io::ErrorKind::OutOfMemory.into())
    }

    pub fn run(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<Step> {
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        let remaining = self.0.decompress_stream(&mut output, &mut input).map_err(|result| {
            // A function's result is its error's code, negated.
            let is_memory = result.wrapping_neg() == ZSTD_ErrorCode::ZSTD_error_memory_allocation as usize;
            let kind = if is_memory { io::ErrorKind::OutOfMemory } else { io::ErrorKind::InvalidData };
            io::Error::new(kind, get_error_name(result))
        })?;
        Ok(Step { remaining, bytes_read: input.pos(), bytes_written: output.pos() })
    }
}
