//! Cutting the body of a reply into payloads. It is server-sent events, one JSON value, a JSON array that streams, or
//! AWS's binary event stream.
//!
//! A host passes on bytes as the network delivers them, so a piece may stop anywhere. The framing is recognised from
//! the first bytes of the body, without its content type.

use std::borrow::Cow;

use data_url::forgiving_base64;
use memchr::{memchr2, memchr2_iter};
use serde_json::Deserializer;

use crate::json::{Array, Encode, Json, JsonBuf, object, utf8};

/// Whether `more` could finish a payload that `held` has begun. Asking first keeps a long payload that arrives in small
/// pieces from being scanned again for each.
pub fn may_finish(held: &[u8], more: &[u8]) -> bool {
    match held.trim_ascii_start().first() {
        None | Some(0) => true,
        // The body is one value, so nothing follows its last brace.
        Some(b'{') => more.trim_ascii_end().ends_with(b"}"),
        Some(_) if is_json(held) => more.contains(&b'}'),
        Some(_) => memchr2(b'\n', b'\r', more).is_some(),
    }
}

/// Calls `each` for the whole payloads that `body` starts with, and returns the bytes after them.
pub fn split<'b>(body: &'b [u8], has_ended: bool, each: &mut dyn FnMut(Json<'_>)) -> &'b [u8] {
    let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
    match body.first() {
        // That is the high byte of a frame's length, which is under 16 MiB.
        Some(0) => split_aws_frames(body, each),
        _ if is_json(body) => split_json(body, each),
        _ => split_events(body, has_ended, each),
    }
}

fn is_json(body: &[u8]) -> bool {
    matches!(body.trim_ascii_start().first(), Some(b'{' | b'[' | b',' | b']'))
}

fn split_json<'b>(mut body: &'b [u8], each: &mut dyn FnMut(Json<'_>)) -> &'b [u8] {
    loop {
        let start = body.iter().position(|byte| !b"[,] \t\r\n".contains(byte)).unwrap_or(body.len());
        let mut values = Deserializer::from_slice(&body[start..]).into_iter::<Json>();
        let Some(Ok(value)) = values.next() else { return body };
        each(value);
        body = &body[start + values.byte_offset()..];
    }
}

/// A frame is its length, that of its headers, a checksum, the headers, a JSON object and another checksum. The object
/// has a payload in base64 as `bytes`, or else an exception's `message`.
fn split_aws_frames<'b>(mut body: &'b [u8], each: &mut dyn FnMut(Json<'_>)) -> &'b [u8] {
    let length = |body: &[u8], at: usize| Some(u32::from_be_bytes(*body.get(at..)?.first_chunk()?) as usize);
    while let Some((total, headers)) = length(body, 0).zip(length(body, 4))
        && let Some(frame) = body.get(..total)
        && let Some(content) = frame.get(headers.saturating_add(12)..total.saturating_sub(4))
    {
        let [bytes, message] = utf8(content).and_then(Json::parse).unwrap_or_default().pick(["bytes", "message"]);
        match bytes.str().and_then(|bytes| forgiving_base64::decode_to_vec(bytes.as_bytes()).ok()) {
            Some(payload) => dispatch(&[&payload], each),
            None => each(JsonBuf::of(object! { "type": "error", "error": object! { "message": message } }).json()),
        }
        body = &body[total..];
    }
    body
}

/// An event that is not JSON, such as `[DONE]`, is passed on as a string.
fn split_events<'b>(body: &'b [u8], has_ended: bool, each: &mut dyn FnMut(Json<'_>)) -> &'b [u8] {
    let (mut data, mut line_start, mut event_start) = (Vec::new(), 0, 0);
    for end in memchr2_iter(b'\n', b'\r', body) {
        if body[..=end].ends_with(b"\r\n") {
            event_start += usize::from(event_start == end);
            line_start = end + 1;
            continue;
        }
        let line = body[line_start..end].trim_ascii_end();
        line_start = end + 1;
        data.extend(line.strip_prefix(b"data:"));
        if line.is_empty() {
            dispatch(&data, each);
            data.clear();
            event_start = line_start;
        }
    }
    if has_ended {
        // A server may leave out the last blank line. An event that was cut short is no payload, though.
        data.extend(body[line_start..].strip_prefix(b"data:"));
        utf8(&data.join(&b'\n')).and_then(Json::parse).into_iter().for_each(each);
    }
    &body[event_start..]
}

fn dispatch(lines: &[&[u8]], each: &mut dyn FnMut(Json<'_>)) {
    let data = if let [only] = lines { Cow::Borrowed(*only) } else { lines.join(&b'\n').into() };
    let text = utf8(&data).map_or_else(|_| String::from_utf8_lossy(&data), Cow::Borrowed);
    match Json::parse(&text) {
        Ok(payload) => each(payload),
        Err(_) if lines.is_empty() => {}
        Err(_) => each(JsonBuf::of(text.trim()).json()),
    }
}

/// Bytes that may start or stop in the middle of a character, as JSON: a list of strings, and of numbers for the bytes
/// between them.
pub fn encode_bytes(bytes: &[u8]) -> impl Encode {
    let pieces = bytes.utf8_chunks().flat_map(|chunk| {
        let text = (!chunk.valid().is_empty()).then(|| JsonBuf::of(chunk.valid()));
        text.into_iter().chain(chunk.invalid().iter().map(|&byte| JsonBuf::of(u64::from(byte))))
    });
    Array(pieces)
}
