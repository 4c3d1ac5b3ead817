//! The long values that an event borrows from the line it was made from, so that a log holds them only once.
//!
//! The store keeps such an event as its *outline*: valid JSON with an empty string in the place of each loan. Whoever
//! reads the event is given the whole of it, which is put together then and dropped when the call ends.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use crate::json::{Encode, SharedJson};

/// A shorter value takes less room in the event than its loan would.
const MIN_LOAN: usize = 128;
const PLACEHOLDER: &str = "\"\"";

pub struct Loan {
    /// The offset of its placeholder.
    pub(super) at: usize,
    pub(super) value: SharedJson,
    /// On the first loan of an event: all of that event, once it has been read.
    whole: OnceCell<Box<str>>,
}

/// Collects the loans of an event while that is being encoded.
#[derive(Default)]
pub struct Lender(RefCell<Vec<Loan>>);

/// A value that is written as a loan if it is long, and there is a lender.
pub struct Lent<'a>(pub &'a SharedJson, pub Option<&'a Lender>);

impl Lender {
    pub fn lend<'a>(&'a self, value: &'a SharedJson) -> Lent<'a> {
        Lent(value, Some(self))
    }
}

impl Encode for Lent<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let Self(value, lender) = *self;
        let Some(Lender(loans)) = lender.filter(|_| value.weight() >= MIN_LOAN) else { return value.encode(out) };
        loans.borrow_mut().push(Loan { at: out.len(), value: value.clone(), whole: OnceCell::new() });
        out.extend_from_slice(PLACEHOLDER.as_bytes());
    }

    fn is_absent(&self) -> bool {
        self.0.is_absent()
    }
}

/// The loans of all the events of a store, in the order of its text.
#[derive(Default)]
pub struct Loans {
    list: Vec<Loan>,
    /// Which of them hold a whole event.
    read: RefCell<Vec<usize>>,
}

impl Loans {
    /// Takes over the loans of an event whose outline starts at `offset`. Returns whether there were any.
    pub fn add(&mut self, lender: &Lender, offset: usize) -> bool {
        let before = self.list.len();
        self.list.extend(lender.0.borrow_mut().drain(..).map(|loan| Loan { at: loan.at + offset, ..loan }));
        self.list.len() > before
    }

    /// Removes those from `offset` on, and returns them.
    pub fn split_off(&mut self, offset: usize) -> Vec<Loan> {
        self.forget_wholes();
        self.list.split_off(self.places(offset..offset).start)
    }

    pub fn forget_wholes(&mut self) {
        for place in self.read.take() {
            self.list[place].whole.take();
        }
    }

    pub fn within(&self, span: Range<usize>) -> &[Loan] {
        &self.list[self.places(span)]
    }

    /// About how many bytes the loans within `span` take to write.
    pub fn weight(&self, span: Range<usize>) -> usize {
        self.within(span).iter().fold(0, |sum, loan| sum.saturating_add(loan.value.weight()))
    }

    /// Writes `outline`, which is at `offset` in the store, with its loans in their places.
    pub fn write_whole(&self, outline: &str, offset: usize, out: &mut Vec<u8>) {
        let mut written = 0;
        for loan in self.within(offset..offset + outline.len()) {
            out.extend_from_slice(&outline.as_bytes()[written..loan.at - offset]);
            loan.value.encode(out);
            written = loan.at - offset + PLACEHOLDER.len();
        }
        out.extend_from_slice(&outline.as_bytes()[written..]);
    }

    /// The event that `outline` stands for, which has a loan.
    pub fn whole(&self, outline: &str, offset: usize) -> &str {
        let first = self.places(offset..offset).start;
        self.list[first].whole.get_or_init(|| {
            self.read.borrow_mut().push(first);
            let mut bytes = Vec::with_capacity(outline.len() + self.weight(offset..offset + outline.len()));
            self.write_whole(outline, offset, &mut bytes);
            String::from_utf8(bytes).expect("encoders write UTF-8").into()
        })
    }

    fn places(&self, span: Range<usize>) -> Range<usize> {
        let before = |offset| self.list.partition_point(|loan| loan.at < offset);
        before(span.start)..before(span.end)
    }
}

/// The offset of the first loan that is not in both lists.
pub fn first_difference(one: &[Loan], other: &[Loan]) -> Option<usize> {
    let same = one.iter().zip(other).take_while(|(a, b)| a.at == b.at && a.value == b.value).count();
    [one, other].iter().filter_map(|loans| loans.get(same)).map(|loan| loan.at).min()
}
