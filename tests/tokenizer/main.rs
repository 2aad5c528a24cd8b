//! The tokenizer, through its public methods.

#[path = "../common/mod.rs"]
mod common;
mod options;
mod scripts;
