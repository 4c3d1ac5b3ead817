//! A conversation as a Gemini request.

use super::part::{self, CALL, NO_SIGNATURE, SIGNATURE, content};
use crate::json::object;
use crate::model::{Call, Ledger, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, input_object};
use crate::provider::outgoing::{Outgoing, Picture, joined, text_of};
use crate::provider::request::Role::{Assistant, User};
use crate::provider::tree::Node;

pub fn body(Outgoing { system, tools, messages, .. }: Outgoing<'_>) -> Node<'_> {
    let instruction = Node::list(system.into_iter().map(|text| part::text(text.into())));
    let declarations = Node::list(tools.iter().map(tool));
    let wrapped = |key, list: Node<'_>| list.exists().then(|| Node::object([(key, list)]).into_owned());
    Node::object([
        ("systemInstruction", wrapped("parts", instruction).into()),
        ("tools", Node::list(wrapped("functionDeclarations", declarations))),
        ("contents", contents(messages).into()),
    ])
}

/// `parameters` takes only a subset of JSON Schema.
fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    Node::of(object! { "name": name, "description": description, "parametersJsonSchema": parameters })
}

/// The responses of a step go in one content, and any pictures in them in the next.
fn contents(messages: Vec<Message<'_>>) -> Vec<Node<'_>> {
    let (mut contents, mut names) = (Vec::new(), Ledger::default());
    let is_result = |message: &Message| matches!(message.role, Role::Result { .. });
    for run in
        messages.chunk_by(|a, b| (is_result(a) && is_result(b)) || (a.role == Role::Assistant && b.role == a.role))
    {
        let parts = run.iter().flat_map(|message| &message.parts);
        if run[0].role == Role::Assistant {
            let mut said: Vec<_> = parts.filter_map(|part| said(part, &mut names)).collect();
            if let Some(first_call) = said.iter_mut().find(|part| part::has(part, CALL)) {
                first_call.set(SIGNATURE[0], NO_SIGNATURE);
            }
            contents.push(content(Assistant, said));
        } else if is_result(&run[0]) {
            contents.push(content(User, run.iter().filter_map(|result| response(result, &mut names)).collect()));
            let pictures: Vec<_> = parts.filter_map(picture).collect();
            contents.extend((!pictures.is_empty()).then(|| content(User, pictures)));
        } else {
            contents.push(content(User, parts.filter_map(|it| picture(it).or(text_of(it).map(part::text))).collect()));
        }
    }
    contents
}

fn said<'a>(part: &Part<'a>, names: &mut Ledger<Node<'a>>) -> Option<Node<'a>> {
    let Part::Call(call) = *part else { return text_of(part).map(part::text) };
    let Call { id, name, .. } = call.shown();
    names.open_another(&id.text().unwrap_or_default(), name.into());
    let members = [("id", id.into()), ("name", name.into()), ("args", input_object(call.arguments))];
    Some(Node::object([(CALL[0], Node::object(members))]))
}

fn response<'a>(result: &Message<'a>, names: &mut Ledger<Node<'a>>) -> Option<Node<'a>> {
    let Role::Result { call_id, failed } = result.role else { return None };
    let name = names.take(&call_id.text().unwrap_or_default()).unwrap_or("tool".into());
    let text = joined(result.parts.iter().filter(|part| picture(part).is_none()).filter_map(text_of));
    let text = if text.has_text() { text } else { NO_OUTPUT.into() };
    Some(part::response(call_id.into(), name, Node::object([(if failed { "error" } else { "output" }, text)])))
}

/// The API does not fetch a picture from the web.
fn picture(part: &Part<'_>) -> Option<Node<'static>> {
    let Picture::Inline { media_type, base64 } = Picture::of(part)? else { return None };
    Some(Node::object([("inlineData", Node::of(object! { "mimeType": media_type, "data": base64 }))]))
}
