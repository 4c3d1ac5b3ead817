//! Entry points for display.
