//! The runtimes that an end can run on. They are values and not types, so that each library is
//! compiled once.

use std::{io, pin::Pin};

use tokio::runtime::Builder;

#[derive(Clone, Copy, PartialEq)]
pub enum Executor {
    Tokio,
    TwoWorkerTokio,
    /// With an executor for each end.
    Smol,
    /// With each end's tasks kept on that end's thread.
    AsyncStd,
}

/// For tasks that are polled once for a batch of messages. Those of streams are never boxed.
pub type BoxedTask = Pin<Box<dyn Future<Output = ()> + Send>>;

thread_local! {
    static SMOL: smol::LocalExecutor<'static> = const { smol::LocalExecutor::new() };
}

impl Executor {
    /// Spawns `task` on a new runtime, which then has this thread for good.
    pub fn run_forever(self, task: BoxedTask) -> io::Result<()> {
        let main = async {
            self.spawn(task);
            std::future::pending::<()>().await;
        };
        match self {
            Self::Tokio => Builder::new_current_thread()
                .enable_all()
                .build()?
                .block_on(main),
            Self::TwoWorkerTokio => Builder::new_multi_thread()
                .worker_threads(2)
                .enable_all()
                .build()?
                .block_on(main),
            Self::Smol => SMOL.with(|executor| smol::block_on(executor.run(main))),
            Self::AsyncStd => async_std::task::block_on(main),
        }
        Ok(())
    }

    pub fn spawn(self, task: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Tokio | Self::TwoWorkerTokio => drop(tokio::spawn(task)),
            Self::Smol => SMOL.with(|executor| executor.spawn(task).detach()),
            Self::AsyncStd => drop(async_std::task::spawn_local(task)),
        }
    }
}
