//! What the shared code needs to know of one provider's API, and of its HTTP traffic.
//!
//! Constants go in a `Vocabulary`, behaviour in `Dialect`, and conversion to and from the model's types in `Convert`. A
//! new provider supplies these three, and is listed in `DIALECTS`.

use std::borrow::Cow;
use std::collections::HashMap;

use super::answer::Decoder;
use super::outgoing::Outgoing;
use super::request::{Message, Origin, Purpose, Request, Role};
use super::schema::SchemaRules;
use super::tree::{Node, text_block};
use crate::error::Result;
use crate::json::{Json, JsonBuf};
use crate::model::{Call, Conversation, Tool};

/// The names and the limits that differ from one API to another.
pub struct Vocabulary {
    /// The value of `provider` that selects it.
    pub name: &'static str,
    /// What its makers call the API.
    pub api: &'static str,
    /// Whose it is. The APIs of one maker take the same models.
    pub maker: &'static str,
    /// The member of a request that holds the conversation, and that of a message which holds its parts.
    pub list: &'static str,
    pub content: &'static str,
    pub roles: &'static [(&'static str, Role)],
    /// Whether a request names its model and asks for a stream. If not, its URL does both.
    pub has_model: bool,
    /// Whether the provider keeps a request that has no `store`. `None` if the API has no such member.
    pub stores_by_default: Option<bool>,
    /// Whether a reply is a list of items, and not one message.
    pub replies_with_list: bool,
    pub max_messages: usize,
    pub tools: ToolRules,
    pub http: Http,
    /// How the paths of its URLs end.
    pub paths: &'static [&'static str],
    /// Where a request can hold a credential. Each is a path of members from the body, and passes through any list.
    pub credentials: &'static [&'static str],
    /// The member of a reply's usage that counts its tokens, under each name that it may have.
    pub output_tokens: &'static [&'static str],
    /// The member that limits an answer's tokens, if some servers call an answer finished when it has run into that.
    pub unreported_limit: Option<&'static str>,
}

/// How a request is posted.
pub struct Http {
    /// The base URL that the maker's SDK has by default, and the path that it adds for a stream.
    pub makers_url: &'static str,
    pub path: &'static str,
    pub key_header: &'static str,
    pub key_prefix: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
}

impl Http {
    /// `None` if the path has to name the model, and `model` cannot stand in one.
    pub fn path_for(&self, model: Option<&str>) -> Option<String> {
        let Some((start, end)) = self.path.split_once("{model}") else { return Some(self.path.into()) };
        let name = model.map(|model| model.strip_prefix("models/").unwrap_or(model))?;
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
        is_plain.then(|| [start, name, end].concat())
    }
}

/// Where one API keeps its tools, and what it takes of them.
pub struct ToolRules {
    /// The members in which an entry of `tools` may hold a list of declarations.
    pub groups: &'static [&'static str],
    /// The member in which it holds one, if it is not the declaration itself.
    pub wrapper: Option<&'static str>,
    /// Where the settings name a tool that has to be called. Each is a path of members, and passes through any list.
    pub choices: &'static [&'static str],
    pub is_legal_name: fn(&str) -> bool,
    pub schema: SchemaRules,
    pub max_count: usize,
}

/// Gives the text to put in place of a tool's output, or `None` to leave it.
pub type Rewrite<'r> = &'r dyn Fn(&Node<'_>) -> Option<String>;

/// One provider's API. Its methods work on a request's own JSON, so what they do not edit keeps its bytes.
pub trait Dialect: Convert + Sync {
    fn vocabulary(&self) -> &'static Vocabulary;

    /// Whether `body`, posted to a URL with this `path`, is a call to a model in this dialect.
    fn is_served_at(&self, path: &str, _body: Json<'_>) -> bool {
        self.vocabulary().paths.iter().any(|end| path.ends_with(end))
    }

    // Recognising. A sign is something that only this dialect has, described for an error message.

    fn sign_in_body(&self, _body: &Node<'_>) -> Option<&'static str> {
        None
    }
    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str>;
    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str>;

    /// Writes out any short form of the conversation as a list.
    fn expand(&self, _body: &mut Node<'_>) {}
    /// Whether the conversation starts on the server, out of sight.
    fn is_continuation(&self, _body: &Node<'_>) -> bool {
        false
    }

    // Reading one message.

    fn role(&self, message: &Node<'_>) -> Role {
        self.vocabulary().role(message)
    }
    /// The calls that the client has to answer.
    fn calls<'n>(&self, message: &'n Node<'_>) -> Vec<Call<'n>>;
    /// The ids of the calls that it answers.
    fn results<'n>(&self, message: &'n Node<'_>) -> Vec<Cow<'n, str>>;

    /// The name in an entry of `tools`.
    fn declared_name<'a>(&self, tool: &Node<'a>) -> Cow<'a, str> {
        tool.get("name").str()
    }

    /// The object that holds `tools`.
    fn settings_mut<'n, 'a>(&self, body: &'n mut Node<'a>) -> &'n mut Node<'a> {
        body
    }

    // Writing one message.

    /// Visits each object in `message` whose `name` is that of a tool which the client runs.
    fn each_call<'a>(&self, message: &mut Node<'a>, visit: &mut dyn FnMut(&mut Node<'a>));

    /// A message of the user's or the assistant's that is only `text`.
    fn text_message<'a>(&self, role: Role, text: Node<'a>) -> Node<'a>;
    fn text_part<'a>(&self, _role: Role, text: Node<'a>) -> Node<'a> {
        text_block(text)
    }
    fn rewrite_results(&self, message: &mut Node<'_>, rewrite: Rewrite<'_>);

    // Streams.

    fn decoder(&self) -> Box<dyn Decoder>;

    // Rules.

    /// Repairs whatever the provider or the request's profile would refuse, and reports it.
    fn apply_rules(&self, request: &mut Request<'_>, purpose: Purpose);
    /// Whether a user message may not come straight after `message`, on any server.
    fn needs_reply(&self, _message: &Message<'_>) -> bool {
        false
    }
    /// Removes what would act on the parent or can be used only once, or refuses the request.
    fn detach(&self, _request: &mut Request<'_>) -> Result<()> {
        Ok(())
    }
    /// Removes what would make the model call a tool, and any response format that the caller has not set.
    fn remove_answer_constraints(&self, request: &mut Request<'_>);
    /// Forbids calls, which leaves the model no way to answer but in words.
    fn forbid_tool_calls(&self, request: &mut Request<'_>);
    /// Limits the answer to `tokens`, in whichever member the model of `body` takes for that.
    fn limit_answer(&self, body: &mut Node<'_>, tokens: u64);

    // Recording its HTTP traffic.

    /// Classifies the provider's stop `reason`, which is empty if a stream ended in good order and gave none.
    fn stop(&self, reason: &str) -> Stop;

    /// The id by which a later request can continue the reply, if `payload` has it.
    fn reply_id<'a>(&self, _payload: Json<'a>) -> Option<Json<'a>> {
        None
    }
    /// How `body` refers to a history that the server holds, if it does.
    fn continuation<'a>(&self, _body: Json<'a>) -> Option<Continuation<'a>> {
        None
    }
    /// `payload` without what it repeats of the request, if that is much.
    fn without_echo(&self, _payload: Json<'_>) -> Option<JsonBuf> {
        None
    }

    /// A message that answers the call `id` of `reply` with `text`. `None` if it has no such call, or no text fits it.
    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, failed: bool) -> Option<Node<'a>>;
}

/// The names made up for tools that share theirs, by namespace and name. A conversation borrows them.
pub type QualifiedNames = HashMap<[String; 2], JsonBuf>;

/// Between a dialect's requests and the model's types.
pub trait Convert {
    /// The model, the tools and the instructions of a request. Its list of messages is not read.
    fn decode_settings<'a>(&self, body: Json<'a>) -> Conversation<'a>;
    /// Adds what one entry of that list holds: any number of messages, or more tools.
    fn decode_message<'a>(&self, message: Json<'a>, into: &mut Conversation<'a>);
    /// A whole request, for another provider.
    fn decode_request<'a>(&self, body: Json<'a>, list: Vec<Json<'a>>, _: &'a mut QualifiedNames) -> Conversation<'a> {
        let mut conversation = self.decode_settings(body);
        list.into_iter().for_each(|message| self.decode_message(message, &mut conversation));
        conversation
    }
    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a>;
}

/// A function's declaration, in the shape that both of OpenAI's APIs have.
pub fn decode_function(function: Json<'_>) -> Option<Tool<'_>> {
    let [name, description, parameters] = function.pick(["name", "description", "parameters"]);
    Tool::new(name, description, parameters)
}

impl Vocabulary {
    pub fn role(&self, message: &Node<'_>) -> Role {
        let written = message.get("role");
        self.roles.iter().find(|(name, _)| written.is(name)).map_or(Role::Unknown, |(_, role)| *role)
    }
}

impl dyn Dialect + '_ {
    pub fn name(&self) -> &'static str {
        self.vocabulary().name
    }

    /// The messages and the tools in some entries of a request's list.
    pub fn decode<'a>(&self, messages: impl IntoIterator<Item = Json<'a>>) -> Conversation<'a> {
        let mut conversation = Conversation::default();
        messages.into_iter().for_each(|message| self.decode_message(message, &mut conversation));
        conversation
    }

    /// A message that the library adds, because of the one at `index`.
    pub fn added<'a>(&self, index: usize, role: Role, text: &str) -> Message<'a> {
        Message::added(index, role, self.text_message(role, text.into()))
    }

    /// A message of the reply in flight, which is put at `index`.
    pub fn reply<'a>(&self, index: usize, node: Node<'_>) -> Message<'a> {
        Message { index, role: self.role(&node), origin: Origin::Reply, node: node.into_owned() }
    }

    /// Whether `message` is the user's own, and not only a carrier of results.
    pub fn is_prompt(&self, message: &Message<'_>) -> bool {
        message.role == Role::User && self.results(&message.node).is_empty()
    }
}

/// Why a model stopped.
#[derive(PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// The server waits for the client to send the reply back, and will then go on with it.
    Paused,
    Length,
    Refused,
    /// Any reason that is not known. The providers keep adding ways of ending early, so it is no success.
    CutOff,
}

/// A request's reference to a history that the server holds.
pub struct Continuation<'a> {
    /// The id of the reply, or of the conversation, that the request carries on.
    pub of: Json<'a>,
    /// Set if that can be carried on only once, so that a side request needs the history written out.
    pub single_use: Option<SingleUse>,
}

/// How to rewrite a request that continues such a history once, so that it stands alone.
pub struct SingleUse {
    /// The member that refers to the history.
    pub member: &'static str,
    /// The members that such a request leaves out, and takes from the one before.
    pub inherited: &'static [&'static str],
}
