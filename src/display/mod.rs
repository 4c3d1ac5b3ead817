//! Display blocks.

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Projection;
