//! Keeps a helper thread off the core of the thread that it helps.
//!
//! Linux may start it there while other cores are idle, and then take longer to part the two than
//! a short job lasts.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The core that a thread was last seen on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Core(usize);

impl Core {
    /// That of the calling thread.
    pub fn current() -> Self {
        #[cfg(target_os = "linux")]
        return Self(sched_getcpu());
        #[cfg(not(target_os = "linux"))]
        Self(0)
    }

    /// Moves the calling thread to another core if it is on this one. It is not pinned there.
    pub fn leave(self) {
        #[cfg(target_os = "linux")]
        if Self::current() == self
            && self.0 < CpuSet::MAX_CPU
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(self.0);
            // This fails where there is no other core, and nothing is lost.
            _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}
