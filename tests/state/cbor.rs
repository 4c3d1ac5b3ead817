//! Editing exported state in place, whatever its types.

use std::ops::Range;

use minicbor::Decoder;
use minicbor::data::Type;

/// The magic string and the version.
const HEAD: usize = "sidelog state\n".len() + 4;
/// The maps whose keys are a log's own words, not the names of fields.
const KEYED_BY_DATA: [&str; 5] = ["approvals", "by_uuid", "calls", "open_calls", "unknown_types"];

/// One occurrence of a field, or of an enum's variant.
pub struct Field {
    /// The names that lead to it, such as `handles.Bus.fanout.queue`.
    pub path: String,
    /// Where the last byte of its name is.
    pub name_end: usize,
    pub value: Range<usize>,
}

pub fn version(state: &[u8]) -> u8 {
    state[HEAD - 4]
}

pub fn fields(state: &[u8]) -> Vec<Field> {
    let (mut decoder, mut fields) = (Decoder::new(state), Vec::new());
    decoder.set_position(HEAD);
    walk(&mut decoder, "", &mut fields);
    fields
}

fn walk(decoder: &mut Decoder<'_>, path: &str, fields: &mut Vec<Field>) {
    match decoder.datatype().unwrap() {
        Type::Array => (0..decoder.array().unwrap().unwrap()).for_each(|_| walk(decoder, path, fields)),
        Type::Map => {
            for _ in 0..decoder.map().unwrap().unwrap() {
                if decoder.datatype().unwrap() != Type::String || KEYED_BY_DATA.iter().any(|name| path.ends_with(name))
                {
                    decoder.skip().unwrap();
                    walk(decoder, &format!("{path}[]"), fields);
                    continue;
                }
                let path = format!("{path}.{}", decoder.str().unwrap());
                let start = decoder.position();
                walk(decoder, &path, fields);
                // These two readers store the same type of writer.
                let path =
                    path[1..].replace("[]", "").replace("Acp.writer", "writer").replace("Codex.writer", "writer");
                fields.push(Field { path, name_end: start - 1, value: start..decoder.position() });
            }
        }
        _ => decoder.skip().unwrap(),
    }
}

/// The zero, `false` or empty value of the type of `value`.
pub fn blank(value: &[u8]) -> Vec<u8> {
    const FALSE: u8 = 0xF4;
    const TRUE: u8 = 0xF5;
    vec![match value[0] {
        0..0x40 => 0,
        TRUE => FALSE,
        simple @ 0xE0.. => simple,
        sized => sized & 0xE0,
    }]
}

/// `state` with other bytes in the places given, which are in order, and a checksum to match.
pub fn spliced(state: &[u8], edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
    let mut state = state[..state.len() - 4].to_vec();
    for (place, bytes) in edits.into_iter().rev() {
        state.splice(place, bytes);
    }
    state.extend(crc32fast::hash(&state).to_le_bytes());
    state
}

pub fn encode(value: impl serde::Serialize) -> Vec<u8> {
    minicbor_serde::to_vec(value).unwrap()
}
