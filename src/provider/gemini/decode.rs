//! A Gemini request as the model's types.

use super::part::{CALL, RESPONSE, either};
use crate::json::Json;
use crate::model::{Call, Conversation, Image, Message, Part, Role, Tool};

pub fn body(body: Json<'_>) -> Conversation<'_> {
    let system = either(body, ["systemInstruction", "system_instruction"]);
    let tools = body.get("tools").items().into_iter();
    let tools = tools.flat_map(|tool| either(tool, ["functionDeclarations", "function_declarations"]).items());
    let tools = tools.filter_map(|tool| {
        let [name, description, parameters] = tool.pick(["name", "description", "parameters"]);
        Tool::new(name, description, either(tool, ["parametersJsonSchema", "parameters_json_schema"]).or(parameters))
    });
    let messages = vec![Message::new(Role::Instructions, parts(system))];
    Conversation { tools: tools.collect(), messages, ..Conversation::default() }
}

/// Each response in a content is a message of its own.
pub fn content(content: Json<'_>) -> Vec<Message<'_>> {
    let [role, listed] = content.pick(["role", "parts"]);
    let responses = listed.items().into_iter().map(|part| either(part, RESPONSE)).filter(|it| it.exists());
    let results = responses.map(|response| {
        let [id, name, value] = response.pick(["id", "name", "response"]);
        let [output, result, error] = value.pick(["output", "result", "error"]);
        let said = Some(error.or(output).or(result)).filter(|said| said.is_string() && value.members().len() == 1);
        let part = said.map_or(Part::Data(value), Part::Text);
        Message::new(Role::Result { call_id: id.or(name), failed: !error.is_nullish() }, vec![part])
    });
    let rest = Message::new(if role.is("model") { Role::Assistant } else { Role::User }, parts(content));
    results.chain(Some(rest).filter(|rest| !rest.parts.is_empty())).collect()
}

fn parts(content: Json<'_>) -> Vec<Part<'_>> {
    if content.is_string() {
        vec![Part::Text(content)]
    } else {
        content.get("parts").items().into_iter().filter_map(part).collect()
    }
}

fn part(part: Json<'_>) -> Option<Part<'_>> {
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
        (!either(part, RESPONSE).exists()).then_some(Part::other(kind))
    }
}
