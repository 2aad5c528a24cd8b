//! A value that is built on first use.

use std::sync::{Mutex, OnceLock};

use super::parallel::lock;
use crate::Result;

/// A [`OnceLock`] whose initializer can fail. Racing threads wait for one build.
///
/// Waiting cannot deadlock: a build never waits for a pool thread that has not started its work
/// (see [`parallel`](super::parallel)), and it must neither use its own cache nor run a callback.
#[derive(Debug)]
pub(crate) struct LazyCache<T> {
    value: OnceLock<T>,
    build_lock: Mutex<()>,
}

impl<T> LazyCache<T> {
    pub(crate) fn new(value: Option<T>) -> Self {
        let value = value.map_or_else(OnceLock::new, OnceLock::from);
        let build_lock = Mutex::new(());
        Self { value, build_lock }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Returns the value, calling `build` if there is none. After an error the cache stays empty.
    pub(crate) fn get_or_try_init(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _guard = self.get().is_none().then(|| lock(&self.build_lock));
        match self.get() {
            Some(value) => Ok(value),
            None => build().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

impl<T> Default for LazyCache<T> {
    fn default() -> Self {
        Self::new(None)
    }
}

impl<T: Clone> Clone for LazyCache<T> {
    fn clone(&self) -> Self {
        Self::new(self.get().cloned())
    }
}
