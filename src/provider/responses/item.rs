//! The kinds of item that the rules tell apart, and the items that they add.

use crate::json::{Json, object};
use crate::provider::request::Role;
use crate::provider::tree::{Node, message};

/// The type of each call that the client answers, and that of its answer.
const PAIRS: [(&str, &str); 8] = [
    ("function_call", "function_call_output"),
    ("custom_tool_call", "custom_tool_call_output"),
    ("shell_call", "shell_call_output"),
    ("local_shell_call", "local_shell_call_output"),
    ("apply_patch_call", "apply_patch_call_output"),
    ("computer_call", "computer_call_output"),
    ("tool_search_call", "tool_search_output"),
    ("mcp_approval_request", "mcp_approval_response"),
];

/// If the client has to answer `item`: the type of the answer, and the member that holds the id which pairs them.
pub fn as_call(item: &Node<'_>) -> Option<(&'static str, &'static str)> {
    let kind = item.get("type");
    let (call, answer) = PAIRS.into_iter().find(|(call, _)| kind.is(call))?;
    let is_the_servers = call == "tool_search_call" && !item.get("execution").is("client");
    (!is_the_servers).then_some((answer, if call == "mcp_approval_request" { "id" } else { "call_id" }))
}

/// If `item` answers a call: the member that holds the id which pairs them, which it may lack.
pub fn as_output(item: &Node<'_>) -> Option<&'static str> {
    let kind = item.get("type");
    Some(match PAIRS.into_iter().find(|(_, answer)| kind.is(answer))?.0 {
        "mcp_approval_request" => "approval_request_id",
        "local_shell_call" if !item.get("call_id").exists() => "id",
        _ => "call_id",
    })
}

/// Whether `item` is an output that holds text or parts, and no shape of its own.
pub fn is_plain_output(item: &Node<'_>) -> bool {
    item.has_type("function_call_output") || item.has_type("custom_tool_call_output")
}

/// Whether the model wrote `item`, which has no role.
pub fn is_the_models(item: &Node<'_>) -> bool {
    let kind = item.get("type").str();
    matches!(&*kind, "reasoning" | "mcp_approval_request" | "mcp_list_tools" | "program") || kind.ends_with("_call")
}

/// The name of a call and its arguments, whatever its type calls them.
pub fn name_and_arguments<'n>(call: &'n Node<'_>) -> [Json<'n>; 2] {
    let first_of = |keys: &[&str]| keys.iter().map(|key| call.get(key).json()).fold(Json::ABSENT, Json::or);
    [first_of(&["name", "type"]), first_of(&["arguments", "input", "action", "actions", "operation"])]
}

/// OpenAI needs no `type` on a message, but llama.cpp needs it on the assistant's.
pub fn say<'a>(role: Role, text: Node<'a>) -> Node<'a> {
    match role {
        Role::Assistant => Node::object([("type", "message".into()), ("role", "assistant".into()), ("content", text)]),
        _ => message("user", text),
    }
}

pub fn text_part<'a>(role: Role, text: Node<'a>) -> Node<'a> {
    let kind = if role == Role::Assistant { "output_text" } else { "input_text" };
    Node::object([("type", kind.into()), ("text", text)])
}

/// An answer of the type `kind` to the call `id`, which says `text`. `None` for a type that has no room for text.
pub fn placeholder<'a>(kind: &'static str, id: &str, caller: Node<'a>, text: &str) -> Option<Node<'a>> {
    let (id, said) = (Node::of(id), Node::from(text));
    let members = match kind {
        "function_call_output" | "custom_tool_call_output" => vec![("call_id", id), ("output", said)],
        // The SDK has `id` for this one, and servers `call_id`.
        "local_shell_call_output" => vec![("id", id.clone()), ("call_id", id), ("output", said)],
        "shell_call_output" => {
            let run = object! { "stdout": text, "stderr": "", "outcome": object! { "type": "timeout" } };
            vec![("call_id", id), ("output", Node::of([run]))]
        }
        "apply_patch_call_output" => vec![("call_id", id), ("status", "failed".into()), ("output", said)],
        "tool_search_output" => {
            vec![("call_id", id), ("execution", "client".into()), ("tools", Json::EMPTY_ARRAY.into())]
        }
        "mcp_approval_response" => vec![("approval_request_id", id), ("approve", Node::of(false)), ("reason", said)],
        _ => return None,
    };
    let caller = (!caller.is_nullish()).then_some(("caller", caller));
    Some(Node::object([("type", kind.into())].into_iter().chain(members).chain(caller)))
}
