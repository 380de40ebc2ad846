//! The threads that serve connections, each with a runtime of its own.
//!
//! A call then stays on one core from its request to its response. On a runtime that shares its tasks
//! among threads, the server answers a fifth fewer calls.

use std::future::pending;
use std::num::NonZero;
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio_util::task::TaskTracker;

/// Each keeps its own connections to Arcane, and a few are more than any Arcane can keep busy.
const MAX_THREADS: usize = 4;

pub struct Workers(Vec<Worker>);

struct Worker {
    runtime: Handle,
    tasks: TaskTracker,
}

impl Workers {
    /// The threads last as long as the process, because work can outlive the connection that began it.
    pub fn start() -> io::Result<Self> {
        let count = thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(MAX_THREADS);
        (0..count)
            .map(|_| Worker::start())
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// Runs the task on the thread that has the fewest.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(Worker { runtime, tasks }) =
            self.0.iter().min_by_key(|worker| worker.tasks.len())
        {
            tasks.spawn_on(task, runtime);
        }
    }

    /// Resolves when each thread has been seen without a task.
    pub async fn finished(&self) {
        for Worker { tasks, .. } in &self.0 {
            tasks.close();
            tasks.wait().await;
        }
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let worker = Self {
            runtime: runtime.handle().clone(),
            tasks: TaskTracker::new(),
        };
        thread::Builder::new()
            .name("http".to_owned())
            .spawn(move || runtime.block_on(pending::<()>()))?;
        Ok(worker)
    }
}
