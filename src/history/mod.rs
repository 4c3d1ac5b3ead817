//! History.

#[derive(serde::Serialize, serde::Deserialize)]
pub struct History;
