//! Provider requests.
