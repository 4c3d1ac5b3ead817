//! Writing a [`Node`], with what the rules left alone lent from the input.

use super::node::{Node, Parts};
use crate::json::{Encode, Output};

impl<'a> Node<'a> {
    /// Writes the value, lending every part that is as it was read.
    pub fn write(&self, out: &mut Output<'a>) {
        match self.parts() {
            _ if self.is_intact() => out.lend(self.span().raw()),
            Parts::Closed => out.push(self.json()),
            Parts::Members(members) => write_list(out, ["{", "}"], members, |out, (key, value)| {
                out.push(key);
                out.push_raw(":");
                value.write(out);
            }),
            Parts::Items(items) => write_list(out, ["[", "]"], items, |out, item| item.write(out)),
        }
    }

    /// Frees the parts that writing will not need, while looking at them has them in the cache.
    pub fn close_if_intact(&mut self) {
        if self.is_intact() {
            *self = self.span().into();
        }
    }

    /// Whether it is as it was read.
    pub fn is_intact(&self) -> bool {
        self.span().exists()
            && self.members().iter().all(|(_, value)| value.is_intact())
            && self.items().iter().all(Self::is_intact)
    }
}

fn write_list<'a, T>(out: &mut Output<'a>, [open, close]: [&str; 2], list: &[T], write: impl Fn(&mut Output<'a>, &T)) {
    out.push_raw(open);
    for (nth, element) in list.iter().enumerate() {
        if nth > 0 {
            out.push_raw(",");
        }
        write(out, element);
    }
    out.push_raw(close);
}

impl Encode for Node<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut output = Output::default();
        self.write(&mut output);
        out.reserve(output.len());
        output.parts().for_each(|part| out.extend_from_slice(part));
    }
}
