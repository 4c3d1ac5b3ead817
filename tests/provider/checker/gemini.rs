//! Gemini `generateContent`.

use serde_json::Value;

use super::values::*;

/// The API takes each member in camel case or in snake case.
fn member<'a>(part: &'a Value, [camel, snake]: [&str; 2]) -> &'a Value {
    if part[camel].is_null() { &part[snake] } else { &part[camel] }
}

const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
const SIGNATURE: [&str; 2] = ["thoughtSignature", "thought_signature"];

fn all<'a>(content: &'a Value, names: [&str; 2]) -> Vec<&'a Value> {
    list(&content["parts"]).iter().map(|part| member(part, names)).filter(|found| !found.is_null()).collect()
}

pub fn judge(request: &Value) -> Verdict {
    let contents = list(&request["contents"]);
    require(!contents.is_empty(), "C2")?;
    let mut before = &Value::Null;
    for content in contents {
        require(content["role"].is_null() || content["role"] == "user" || content["role"] == "model", "a known role")?;
        require(!list(&content["parts"]).is_empty(), "G10")?;
        list(&content["parts"]).iter().try_for_each(judge_part)?;
        judge_neighbours(before, content)?;
        before = content;
    }
    require(before["role"] != "model", "G6")
}

fn judge_part(part: &Value) -> Verdict {
    let says_something = |(key, value): (&String, &Value)| key != "thought" && !value.is_null() && value != "";
    require(part.as_object().is_some_and(|members| members.iter().any(says_something)), "G10")?;
    let (call, response) = (member(part, CALL), member(part, RESPONSE));
    let is_whole = !is_blank(&call["name"]) && call["partialArgs"].is_null() && call["willContinue"] != true;
    require(call.is_null() || is_whole && (call["args"].is_null() || call["args"].is_object()), "C4")?;
    require(response.is_null() || response["response"].is_object(), "a response is an object")
}

fn judge_neighbours(before: &Value, content: &Value) -> Verdict {
    if !all(content, CALL).is_empty() {
        require(content["role"] == "model" && !before.is_null() && before["role"] != "model", "G3")?;
    }
    let (calls, responses) = (all(before, CALL), all(content, RESPONSE));
    require(responses.is_empty() || !calls.is_empty(), "G4")?;
    require(calls.len() == responses.len(), "G1")?;
    let answers =
        |(call, response): (&&Value, &&Value)| call["name"] == response["name"] && call["id"] == response["id"];
    require(calls.iter().zip(&responses).all(answers), "G2")?;
    let mut from_responses = list(&content["parts"]).iter().skip_while(|part| member(part, RESPONSE).is_null());
    require(from_responses.all(|part| !member(part, RESPONSE).is_null()), "G5")
}

/// Gemini 3 wants a signature on the first call of each step since the user's last words. Older models have none.
pub fn judge_signatures(request: &Value) -> Verdict {
    let is_prompt = |content: &&Value| content["role"] != "model" && all(content, RESPONSE).is_empty();
    for content in list(&request["contents"]).iter().rev().take_while(|content| !is_prompt(content)) {
        let first_call = list(&content["parts"]).iter().find(|part| !member(part, CALL).is_null());
        require(first_call.is_none_or(|part| member(part, SIGNATURE).is_string()), "G7")?;
    }
    Ok(())
}
