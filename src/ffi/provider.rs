//! Entry points for provider.
