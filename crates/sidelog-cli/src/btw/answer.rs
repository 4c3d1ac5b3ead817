//! Reading a reply's bytes, by recording them in a log of their own and following its view.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use sidelog_loader::{Log, Plugin, View};

pub struct Answer {
    /// The request and the reply so far.
    pub log: Log,
    exchange: u64,
    /// The offset to view from.
    next: u64,
    /// Text as JSON spells it, held back because it ends in the first half of a surrogate pair.
    held: String,
    /// The tools that the model asked for.
    pub tools: Vec<String>,
    /// The server's own words for a failure.
    pub error: Option<String>,
    pub ending: Ending,
}

/// How a reply ended, once it has.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    /// Only "completed" is a whole answer.
    pub outcome: Option<String>,
    /// The server's own word, if it ended the reply for a reason that has no outcome of its own.
    pub stop_reason: Option<String>,
}

#[derive(Serialize)]
struct Sent<'a> {
    provider: &'a str,
    request: &'a RawValue,
}

#[derive(Deserialize)]
struct Recorded {
    exchange: Option<u64>,
}

#[derive(Deserialize)]
struct WebEvent<'a> {
    t: &'a str,
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow)]
    name: Option<&'a RawValue>,
}

impl Answer {
    pub fn to(plugin: &Plugin, provider: &str, request: &RawValue) -> Result<Self> {
        let log = plugin.open_log(json!({"format": "wire"}))?;
        let Recorded { exchange } = log.wire_request(serde_json::to_string(&Sent { provider, request })?)?.parse()?;
        let exchange = exchange.context("the request is not one whose answer can be read")?;
        // What the view has so far is the conversation that the request repeats.
        let View { next, .. } = log.view(json!({"as": "web"}))?.parse()?;
        Ok(Self { log, exchange, next, held: String::new(), tools: Vec::new(), error: None, ending: Ending::default() })
    }

    /// Takes the reply's next bytes, of which there are none at its end. Returns the text that they add.
    pub fn take(&mut self, status: u16, bytes: &[u8]) -> Result<String> {
        let head = json!({"exchange": self.exchange, "status": status, "end": bytes.is_empty()});
        self.ending = self.log.wire_reply([format!("{head}\n").as_bytes(), bytes].concat())?.parse()?;
        let view: View = self.log.view(json!({"as": "web", "from": self.next}))?.parse()?;
        self.next = view.next;
        for item in &view.items {
            let WebEvent { t, text, name } = serde_json::from_str(item.json.get())?;
            let Some(string) = text.or(name).map(RawValue::get) else { continue };
            match t {
                "chunk" => self.held += &string[1..string.len() - 1],
                "tool" => self.tools.push(lossy(string)?),
                "error" => self.error = Some(lossy(string)?),
                _ => {}
            }
        }
        let string = format!("\"{}\"", self.held);
        if !bytes.is_empty() && serde_json::from_str::<String>(&string).is_err() {
            return Ok(String::new());
        }
        self.held.clear();
        lossy(&string)
    }
}

/// The text of a JSON string, even if it has half a surrogate pair.
fn lossy(string: &str) -> Result<String> {
    let bytes: serde_bytes::ByteBuf = serde_json::from_str(string)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
