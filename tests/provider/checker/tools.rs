//! The declarations of tools, for every provider.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::values::*;

pub fn judge(provider: &str, request: &Value) -> Verdict {
    let entries = list(&request["tools"]).iter();
    let (tools, schema, limit): (Vec<_>, _, _) = match provider {
        "openai" => (entries.map(|it| &it["function"]).collect(), "parameters", 128),
        "gemini" => (entries.flat_map(|it| list(&it["functionDeclarations"])).collect(), "parametersJsonSchema", 512),
        "anthropic" => (entries.collect(), "input_schema", usize::MAX),
        _ => (entries.collect(), "parameters", usize::MAX),
    };
    require(tools.len() <= limit, "T4")?;
    let mut names = HashSet::new();
    for tool in tools.into_iter().filter(|tool| tool["name"].is_string()) {
        let (name, schema) = (string(&tool["name"]), &tool[schema]);
        let is_legal = match provider {
            "gemini" => {
                !name.starts_with(|c: char| c.is_numeric() || "-.:".contains(c))
                    && is_word(&json!(name.replace(['.', ':'], "-")), 64)
            }
            "anthropic" => is_word(&tool["name"], 128),
            _ => is_word(&tool["name"], 64),
        };
        require(is_legal, "T1")?;
        require(names.insert(name), "T2")?;
        let is_empty = schema.is_null() || (*schema == json!({}) && provider != "anthropic");
        require(is_empty || schema["type"] == "object", "T3")?;
        require(provider == "gemini" || ["anyOf", "oneOf", "allOf"].iter().all(|key| schema[key].is_null()), "T3")?;
    }
    Ok(())
}
