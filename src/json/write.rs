//! Writing results: typed values and untouched spans, side by side.
//!
//! `Serialize` cannot do this job. It has no way to write an unpaired surrogate, and takes a stored span only after
//! parsing it again.

use std::borrow::Cow;

use super::Json;

/// A value that can be written as compact JSON.
pub trait Encode {
    fn encode(&self, out: &mut Vec<u8>);

    /// An absent value is left out of an object, and is `null` anywhere else.
    fn is_absent(&self) -> bool {
        false
    }

    /// Its JSON, on its own.
    fn to_json(&self) -> String {
        let mut bytes = Vec::with_capacity(56);
        self.encode(&mut bytes);
        String::from_utf8(bytes).expect("encoders write UTF-8")
    }
}

/// An object with literal keys, which leaves out members that are `None` or an absent [`Json`].
macro_rules! object {
    (@list) => { () };
    (@list $key:literal: $value:expr, $($rest:tt)*) => {
        (concat!("\"", $key, "\":"), $value, $crate::json::object!(@list $($rest)*))
    };
    ($($key:literal: $value:expr),* $(,)?) => { $crate::json::Obj($crate::json::object!(@list $($key: $value,)*)) };
}
pub(crate) use object;

/// An object, from [`object!`] or from a `Vec` of keys and values.
pub struct Obj<M>(pub M);

/// An array of an iterator's items.
pub struct Array<I>(pub I);

/// A member that is `null`, not left out, when it is absent.
pub struct OrNull<T>(pub T);

/// The members of an [`Obj`], each written with a comma after it.
pub trait EncodeMembers {
    fn encode_members(&self, out: &mut Vec<u8>);
}

impl EncodeMembers for () {
    fn encode_members(&self, _: &mut Vec<u8>) {}
}

impl<V: Encode, Rest: EncodeMembers> EncodeMembers for (&'static str, V, Rest) {
    #[inline]
    fn encode_members(&self, out: &mut Vec<u8>) {
        let (quoted_key, value, rest) = self;
        if !value.is_absent() {
            encode_member(quoted_key, value, out);
        }
        rest.encode_members(out);
    }
}

#[inline]
fn encode_member(quoted_key: &str, value: &impl Encode, out: &mut Vec<u8>) {
    append(out, quoted_key);
    value.encode(out);
    out.push(b',');
}

#[inline]
fn append(out: &mut Vec<u8>, json: &str) {
    out.extend_from_slice(json.as_bytes());
}

impl<K: Encode, V: Encode> EncodeMembers for Vec<(K, V)> {
    fn encode_members(&self, out: &mut Vec<u8>) {
        for (key, value) in self.iter().filter(|(_, value)| !value.is_absent()) {
            key.encode(out);
            out.push(b':');
            value.encode(out);
            out.push(b',');
        }
    }
}

/// Ends a list whose every element was written with a comma after it.
#[inline]
fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

impl<M: EncodeMembers> Encode for Obj<M> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        self.0.encode_members(out);
        close(out, b'}');
    }
}

impl<I: Clone + Iterator<Item: Encode>> Encode for Array<I> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for item in self.0.clone() {
            item.encode(out);
            out.push(b',');
        }
        close(out, b']');
    }
}

impl<T: Encode> Encode for OrNull<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.encode(out),
            None => Json::NULL.encode(out),
        }
    }

    fn is_absent(&self) -> bool {
        self.as_ref().is_none_or(T::is_absent)
    }
}

impl Encode for Json<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        append(out, self.or(Json::NULL).raw());
    }

    fn is_absent(&self) -> bool {
        !self.exists()
    }
}

impl Encode for str {
    fn encode(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, self).expect("a Vec takes any write");
    }
}

/// As JavaScript prints it.
impl Encode for f64 {
    fn encode(&self, out: &mut Vec<u8>) {
        self.is_finite().then_some(ryu_js::Buffer::new().format(*self)).map(Json::trusted).encode(out);
    }
}

/// Implements [`Encode`] for types that are written as some other value.
macro_rules! encode_as {
    ($([$($generics:tt)*] $type:ty: $this:ident => $value:expr;)*) => {$(
        impl<$($generics)*> Encode for $type {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                let $this = self;
                $value.encode(out);
            }
        }
    )*};
}

encode_as! {
    [] (): _this => Json::NULL;
    [] bool: this => Json::trusted(if *this { "true" } else { "false" });
    [] i32: this => i64::from(*this);
    [] i64: this => Json::trusted(itoa::Buffer::new().format(*this));
    [] u64: this => Json::trusted(itoa::Buffer::new().format(*this));
    [] u32: this => u64::from(*this);
    [] usize: this => *this as u64;
    [] String: this => this.as_str();
    [] Cow<'_, str>: this => this.as_ref();
    [T: Encode] [T]: this => Array(this.iter());
    [T: Encode] Vec<T>: this => this.as_slice();
    [T: Encode, const N: usize] [T; N]: this => this.as_slice();
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (**self).encode(out);
    }

    #[inline]
    fn is_absent(&self) -> bool {
        (**self).is_absent()
    }
}

/// A call's result. Long stretches of the input are lent, not copied, so they move once: into the host's buffer.
#[derive(Default)]
pub struct Output<'a> {
    bytes: Vec<u8>,
    /// Each loan, with the offset in `bytes` at which it belongs.
    lent: Vec<(usize, &'a str)>,
}

impl<'a> Output<'a> {
    pub fn of(value: impl Encode) -> Self {
        let mut output = Self { bytes: Vec::with_capacity(256), lent: Vec::new() };
        output.push(value);
        output
    }

    pub fn push(&mut self, value: impl Encode) {
        value.encode(&mut self.bytes);
    }

    /// Adds `text` as it is: punctuation, or a result that is not JSON.
    pub fn push_raw(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Like [`push_raw`](Self::push_raw), without the copy.
    pub fn lend(&mut self, text: &'a str) {
        self.lent.push((self.bytes.len(), text));
    }

    pub fn len(&self) -> usize {
        self.bytes.len() + self.lent.iter().map(|(_, text)| text.len()).sum::<usize>()
    }

    /// The result's bytes, in order.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        let mut written = 0;
        let loans = self.lent.iter().copied().chain([(self.bytes.len(), "")]);
        loans.flat_map(move |(at, text)| [&self.bytes[std::mem::replace(&mut written, at)..at], text.as_bytes()])
    }
}

impl From<Vec<u8>> for Output<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, lent: Vec::new() }
    }
}
