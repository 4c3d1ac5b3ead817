//! The members of a part, under either of their names, and the parts that the rules add.
//!
//! The API takes each member in camel case or in snake case, so looking one up under a single name would miss it in
//! some requests.

use crate::json::{Json, object};
use crate::model::Call;
use crate::provider::request::Role;
use crate::provider::tree::Node;

/// A member's name in camel case and in snake case.
pub type Names = [&'static str; 2];

pub const CALL: Names = ["functionCall", "function_call"];
pub const RESPONSE: Names = ["functionResponse", "function_response"];
pub const SIGNATURE: Names = ["thoughtSignature", "thought_signature"];
/// What stands in for the signature of a call that another model made.
pub const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// The member of `json` with either name. An SDK writes null for the members that are not set.
pub fn either(json: Json<'_>, names: Names) -> Json<'_> {
    let [camel, snake] = json.pick(names);
    camel.or(snake).or(Json::ABSENT)
}

/// The name under which `node` has a value for the member.
pub fn name_in(node: &Node<'_>, names: Names) -> Option<&'static str> {
    names.into_iter().find(|name| !node.get(name).is_nullish())
}

pub fn has(part: &Node<'_>, names: Names) -> bool {
    name_in(part, names).is_some()
}

pub fn parts_of<'n, 'a>(content: &'n Node<'a>) -> &'n [Node<'a>] {
    content.get("parts").items()
}

/// The call or the response in `part`, which are paired by their id or else by their name.
pub fn call_in<'n>(part: &'n Node<'_>, names: Names) -> Option<Call<'n>> {
    let call = part.get(name_in(part, names)?);
    let [id, name, arguments] = ["id", "name", "args"].map(|key| call.get(key).json());
    Some(Call { id: id.or(name), name, arguments })
}

pub fn response_mut<'n, 'a>(part: &'n mut Node<'a>) -> Option<&'n mut Node<'a>> {
    part.get_mut(name_in(part, RESPONSE)?)
}

pub fn text<'a>(text: Node<'a>) -> Node<'a> {
    Node::object([("text", text)])
}

pub fn content<'a>(role: Role, parts: Vec<Node<'a>>) -> Node<'a> {
    Node::object([("role", if role == Role::Assistant { "model" } else { "user" }.into()), ("parts", parts.into())])
}

/// `response` is an object.
pub fn response<'a>(id: Node<'a>, name: Node<'a>, response: Node<'a>) -> Node<'a> {
    let id = if id.is_nullish() { Node::default() } else { id };
    Node::object([(RESPONSE[0], Node::object([("id", id), ("name", name), ("response", response)]))])
}

pub fn output(text: &str) -> Node<'static> {
    Node::of(object! { "output": text })
}
