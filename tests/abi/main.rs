//! The C ABI as a whole: the header, the table, the conventions of every call, and programs written in C.

mod btw;
mod c_programs;
mod conventions;
mod frozen;
mod header;
mod reasons;
mod symbols;
