//! Decoding a Gemini request into the model's types, and encoding a conversation as such a request.
//!
//! A call may lack an id, so its name stands in for one. A response must repeat its call's name, which the model's
//! results do not have, so encoding looks that up by id.

use super::part::{self, CALL, NO_SIGNATURE, RESPONSE, SIGNATURE, content, either};
use crate::json::{Json, object};
use crate::model::{Call, Conversation, Image, Ledger, Message, Part, Role, Tool};
use crate::provider::calls::{NO_OUTPUT, input_object};
use crate::provider::dialect::Convert;
use crate::provider::hosted::is_hosted;
use crate::provider::outgoing::{Outgoing, Picture, joined, text_of};
use crate::provider::request::Role::{Assistant, User};
use crate::provider::tree::Node;

/// The dialect. The rest of it is in `dialect.rs`.
pub struct GenerateContent;

impl Convert for GenerateContent {
    fn decode_settings<'a>(&self, body: Json<'a>) -> Conversation<'a> {
        let system = either(body, ["systemInstruction", "system_instruction"]);
        let tools = body.get("tools").items().into_iter();
        let tools = tools.flat_map(|tool| either(tool, ["functionDeclarations", "function_declarations"]).items());
        let tools = tools.filter_map(|tool| {
            let [name, description, parameters] = tool.pick(["name", "description", "parameters"]);
            Tool::new(
                name,
                description,
                either(tool, ["parametersJsonSchema", "parameters_json_schema"]).or(parameters),
            )
        });
        let messages = vec![Message::new(Role::Instructions, decode_parts(system))];
        Conversation { tools: tools.collect(), messages, ..Conversation::default() }
    }

    /// Each response in a content is a message of its own.
    fn decode_message<'a>(&self, content: Json<'a>, into: &mut Conversation<'a>) {
        let [role, listed] = content.pick(["role", "parts"]);
        let responses = listed.items().into_iter().map(|part| either(part, RESPONSE)).filter(|it| it.exists());
        let results = responses.map(|response| {
            let [id, name, value] = response.pick(["id", "name", "response"]);
            let [output, result, error] = value.pick(["output", "result", "error"]);
            let text = Some(error.or(output).or(result)).filter(|text| text.is_string() && value.members().len() == 1);
            let part = text.map_or(Part::Data(value), Part::Text);
            Message::new(Role::Result { call_id: id.or(name), failed: !error.is_nullish() }, vec![part])
        });
        let rest = Message::new(if role.is("model") { Role::Assistant } else { Role::User }, decode_parts(content));
        into.messages.extend(results.chain(Some(rest).filter(|rest| !rest.parts.is_empty())));
    }

    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a> {
        let Outgoing { system, tools, messages, .. } = conversation;
        let instruction = Node::list(system.into_iter().map(|text| part::text(text.into())));
        let declarations = Node::list(tools.iter().map(tool));
        let wrapped = |key, list: Node<'_>| list.exists().then(|| Node::object([(key, list)]).into_owned());
        Node::object([
            ("systemInstruction", wrapped("parts", instruction).into()),
            ("tools", Node::list(wrapped("functionDeclarations", declarations))),
            ("contents", contents(messages).into()),
        ])
    }
}

fn decode_parts(content: Json<'_>) -> Vec<Part<'_>> {
    if content.is_string() {
        vec![Part::Text(content)]
    } else {
        content.get("parts").items().into_iter().filter_map(decode_part).collect()
    }
}

fn decode_part(part: Json<'_>) -> Option<Part<'_>> {
    let [text, thought] = part.pick(["text", "thought"]);
    let (call, inline) = (either(part, CALL), either(part, ["inlineData", "inline_data"]));
    if text.is_string() {
        Some(if thought.is_true() { Part::Reasoning { text, signature: Json::ABSENT } } else { Part::Text(text) })
    } else if call.exists() {
        let [id, name, arguments] = call.pick(["id", "name", "args"]);
        Some(Part::Call(Call { id: id.or(name), name, arguments }))
    } else if inline.exists() {
        let media_type = either(inline, ["mimeType", "mime_type"]);
        Some(Part::Image(Image { media_type, base64: inline.get("data"), url: Json::ABSENT }))
    } else {
        let kind = part.members().into_iter().find(|(_, value)| value.is_object())?.0;
        let block = if is_hosted(kind) { part } else { Json::ABSENT };
        (!either(part, RESPONSE).exists()).then_some(Part::Other { kind, block })
    }
}

/// The schema goes in `parametersJsonSchema`, since `parameters` takes only a subset of JSON Schema.
fn tool(Tool { name, description, parameters }: &Tool<'_>) -> Node<'static> {
    Node::of(object! { "name": name, "description": description, "parametersJsonSchema": parameters })
}

/// The responses of a step go in one content, and any pictures in them in the next.
fn contents(messages: Vec<Message<'_>>) -> Vec<Node<'_>> {
    let (mut contents, mut names) = (Vec::new(), Ledger::default());
    let is_reply = |message: &Message| message.role == Role::Assistant;
    let is_result = |message: &Message| matches!(message.role, Role::Result { .. });
    let is_one_step = |a: &Message, b: &Message| (is_result(a) && is_result(b)) || (is_reply(a) && is_reply(b));
    for run in messages.chunk_by(is_one_step) {
        let parts = run.iter().flat_map(|message| &message.parts);
        if is_reply(&run[0]) {
            let mut reply: Vec<_> = parts.filter_map(|part| reply_part(part, &mut names)).collect();
            if let Some(first_call) = reply.iter_mut().find(|part| part::has(part, CALL)) {
                first_call.set(SIGNATURE[0], NO_SIGNATURE);
            }
            contents.push(content(Assistant, reply));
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

fn reply_part<'a>(part: &Part<'a>, names: &mut Ledger<Node<'a>>) -> Option<Node<'a>> {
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
