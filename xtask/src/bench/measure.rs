//! Clocks, medians, and what Linux knows of a process.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};

/// The milliseconds that some work takes.
pub async fn time<T>(work: impl Future<Output = Result<T>>) -> Result<f64> {
    let began = Instant::now();
    work.await?;
    Ok(milliseconds_since(began))
}

pub fn milliseconds_since(then: Instant) -> f64 {
    then.elapsed().as_secs_f64() * 1e3
}

/// Of an even number of samples, the upper of the middle two.
pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The milliseconds that the living threads of a process have spent on a CPU.
pub fn cpu_time(pid: u32) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let accounts =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    Ok(accounts
        .filter_map(|account| first_number(&account))
        .sum::<f64>()
        / 1e6)
}

/// Resident memory in MiB, the pages of the program and its libraries included.
pub fn resident(pid: u32) -> Result<f64> {
    mebibytes(pid, "VmRSS:")
}

/// The most that [`resident`] has been.
pub fn peak_resident(pid: u32) -> Result<f64> {
    mebibytes(pid, "VmHWM:")
}

fn mebibytes(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kibibytes = status
        .lines()
        .find_map(|line| first_number(line.strip_prefix(field)?));
    Ok(kibibytes.with_context(|| format!("process {pid} has ended"))? / 1024.0)
}

fn first_number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}
