//! The requests to stop that the process can get.

use std::time::Duration;

/// How long the calls that a stop has cut short get to say so. Their clients may not be reading.
pub const LAST_ANSWERS_TIMEOUT: Duration = Duration::from_secs(2);

/// Resolves on SIGINT or SIGTERM. From this call on, neither ends the process by itself.
#[cfg(unix)]
pub fn stop_requested() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Resolves on Ctrl-C. From this call on, it does not end the process by itself.
#[cfg(windows)]
pub fn stop_requested() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
