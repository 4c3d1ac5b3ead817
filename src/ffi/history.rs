//! Entry points for history.
