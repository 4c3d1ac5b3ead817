//! Tools and permissions: a record that one event opens and a later one completes. Both folds pair them this way.

use super::event::{Request, Resolution, ToolCall, ToolResult};
use crate::json::{Encode, Json, JsonBuf, Text, object};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordKind {
    Tool,
    Permission,
}

/// Where a record waits for its outcome. Calls without an id share one slot, and a newcomer takes a slot over.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub RecordKind, pub Option<Text<'static>>);

/// No rule looks inside a record, so its two parts are kept as the objects that they are written as.
pub struct Record {
    pub kind: RecordKind,
    pub opening: JsonBuf,
    pub outcome: Option<JsonBuf>,
}

impl Slot {
    fn new(kind: RecordKind, call_id: Json<'_>) -> Self {
        Self(kind, call_id.text().map(Text::into_owned))
    }
}

impl Record {
    /// Takes in what is now known of its call. Its offset stays.
    pub fn update(&mut self, call: &ToolCall<'_>) {
        let offset = self.opening.json().get("offset").int().unwrap_or(0);
        self.opening = call.record(offset).1.opening;
    }

    fn open(kind: RecordKind, call_id: Json<'_>, opening: impl Encode) -> (Slot, Self) {
        (Slot::new(kind, call_id), Self { kind, opening: JsonBuf::of(opening), outcome: None })
    }
}

impl ToolCall<'_> {
    pub fn slot(&self) -> Slot {
        Slot::new(RecordKind::Tool, self.call_id)
    }

    pub fn record(&self, offset: i64) -> (Slot, Record) {
        let (name, call_id, args) = (Mended(self.name), Mended(self.call_id), self.args.one_line());
        let args = Mended(Json::trusted(&args));
        let headline = Mended(self.headline);
        let opening = object! { "name": name, "offset": offset, "callId": call_id, "args": args, "headline": headline };
        Record::open(RecordKind::Tool, self.call_id, opening)
    }
}

impl ToolResult<'_> {
    pub fn outcome(&self, offset: i64) -> (Slot, JsonBuf) {
        let [content, output, diff] = [self.content, self.output, self.diff].map(Mended);
        let outcome = object! { "ok": self.ok, "offset": offset, "content": content, "output": output, "diff": diff };
        (Slot::new(RecordKind::Tool, self.call_id), JsonBuf::of(outcome))
    }
}

impl Request<'_> {
    pub fn record(&self, offset: i64) -> (Slot, Record) {
        let Self { call_id, policy, options, tool_name, title, reason } = self;
        let opening = JsonBuf::of(object! {
            "callId": call_id, "policy": policy, "options": options, "offset": offset, "toolName": tool_name,
            "title": title, "reason": reason,
        });
        Record::open(RecordKind::Permission, *call_id, Mended(opening.json()))
    }
}

impl Resolution<'_> {
    pub fn outcome(&self, offset: i64) -> (Slot, JsonBuf) {
        let outcome =
            object! { "allowed": self.allowed, "optionId": Mended(self.option_id), "offset": offset, "by": self.by };
        (Slot::new(RecordKind::Permission, self.call_id), JsonBuf::of(outcome))
    }
}

impl Encode for Record {
    fn encode(&self, out: &mut Vec<u8>) {
        self.opening.encode(out);
        if let Some(outcome) = &self.outcome {
            out.pop();
            out.extend_from_slice(match self.kind {
                RecordKind::Tool => br#","result":"#,
                RecordKind::Permission => br#","resolved":"#,
            });
            outcome.encode(out);
            out.push(b'}');
        }
    }
}

/// A value that is written with U+FFFD for each unpaired half.
pub struct Mended<'a>(pub Json<'a>);

impl Encode for Mended<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        Json::trusted(&self.0.well_formed()).encode(out);
    }

    fn is_absent(&self) -> bool {
        self.0.is_absent()
    }
}
