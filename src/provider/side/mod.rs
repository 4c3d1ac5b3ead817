//! A side request: the parent's request as it stands, then what has happened since, the boundary and the question.

mod ask;
pub mod budget;
mod from_log;
mod from_request;

pub use ask::SideOptions;
pub use from_log::log_side_request;
pub use from_request::side_request;
