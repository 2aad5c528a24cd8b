//! This crate's side of `make peers`: one job per process, through the public API only.
//!
//! `driver DIRECTORY GROUP.JOB ARGUMENTS…` runs a job and writes its outputs to `DIRECTORY`.
//! `benches/peers/measure.py` starts it, and decides the number of timed calls.

mod clusters;
mod fit;
mod index;
mod job;
mod matching;
mod matrix;
mod model;
mod protocol;
mod search;
mod stream;
mod text;

use std::env;

use anyhow::{Result, bail};
use job::Job;

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let (Some(output_directory), Some(name)) = (arguments.next(), arguments.next()) else {
        return Ok(());
    };
    // `cargo bench` runs every target, with a filter and `--bench` at most.
    let Some((group, name)) = name.split_once('.') else {
        return Ok(());
    };
    let job = Job::new(output_directory.into(), arguments.collect());
    match group {
        "clusters" => clusters::run(name, &job),
        "fit" => fit::run(name, &job),
        "index" => index::run(name, &job),
        "matching" => matching::run(name, &job),
        "matrix" => matrix::run(name, &job),
        "model" => model::run(name, &job),
        "search" => search::run(name, &job),
        "stream" => stream::run(name, &job),
        "text" => text::run(name, &job),
        _ => bail!("unknown group {group}"),
    }
}
