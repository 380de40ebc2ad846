//! What a benchmark prints: Markdown tables as they are measured, then each target with its verdict.

#![allow(clippy::print_stdout, reason = "the report is the program's output")]

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Targets(Vec<Target>);

struct Target {
    wanted: String,
    measured: String,
    is_met: bool,
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    println!("| {} |\n|{}", header.join(" | "), "---|".repeat(N));
    rows.into_iter()
        .for_each(|row| println!("| {} |", row.join(" | ")));
    println!();
}

impl Targets {
    pub fn check(&mut self, wanted: impl ToString, measured: impl ToString, is_met: bool) {
        self.0.push(Target {
            wanted: wanted.to_string(),
            measured: measured.to_string(),
            is_met,
        });
    }

    pub fn at_most(&mut self, measure: &str, value: f64, limit: f64, unit: &str) {
        let wanted = format!("{measure}: at most {}", quantity(limit, unit));
        self.check(wanted, quantity(value, unit), value <= limit);
    }

    pub fn at_least(&mut self, measure: &str, value: f64, limit: f64, unit: &str) {
        let wanted = format!("{measure}: at least {}", quantity(limit, unit));
        self.check(wanted, quantity(value, unit), value >= limit);
    }

    /// Prints the verdicts, and fails if a target is missed.
    pub fn conclude(self) -> Result<()> {
        let missed = self.0.iter().filter(|target| !target.is_met).count();
        let rows = self.0.into_iter().map(|target| {
            [
                target.wanted,
                target.measured,
                if target.is_met { "yes" } else { "**no**" }.to_owned(),
            ]
        });
        table(["Target", "Measured", "Met"], rows);
        ensure!(missed == 0, "targets missed: {missed}");
        Ok(())
    }
}

/// A number to at most two decimals, with its unit.
fn quantity(value: f64, unit: &str) -> String {
    format!("{} {unit}", (value * 100.0).round() / 100.0)
        .trim_end()
        .to_owned()
}
