//! Fork-join parallelism for the whole crate.
//!
//! The calling thread does the work, and idle threads of the current `rayon` pool join it as
//! helpers. It waits only for helpers that have started, and steals no other job meanwhile. So a
//! busy or blocked pool cannot delay a call, and none of the caller's jobs runs under its locks.
//! `rayon::join` and parallel iterators guarantee neither, so the crate does not use them.
//!
//! Nested parallel calls run sequentially.

use std::{
    any::Any,
    cell::Cell,
    error::Error as _,
    hint, iter,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, Thread},
};

use super::cpu_affinity;
use crate::Result;

/// A queued job cannot be cancelled, so without a limit a busy pool accumulates jobs on every call.
const MAX_QUEUED_JOBS: usize = 1024;

thread_local!(static IN_PARALLEL_REGION: Cell<bool> = const { Cell::new(false) });

/// The number of threads that a parallel call from this thread may use.
pub(crate) fn available_threads() -> usize {
    if IN_PARALLEL_REGION.get() || !has_pool() {
        1
    } else {
        rayon::current_num_threads()
    }
}

/// Whether a thread pool is available. `rayon` panics if its global pool has failed to start.
fn has_pool() -> bool {
    static HAS_GLOBAL_POOL: LazyLock<bool> =
        LazyLock::new(|| match rayon::ThreadPoolBuilder::new().build_global() {
            Ok(()) => true,
            // Only a failure to spawn has a source. The other error reports an earlier attempt,
            // whether or not that succeeded.
            Err(error) => error.source().is_none() && probe_global_pool(),
        });
    // Where there are no threads, `rayon` has a fallback that `build_global` would disable. The
    // probe cannot replace the panic hook during a panic.
    cfg!(target_family = "wasm")
        || rayon::current_thread_index().is_some()
        || !thread::panicking() && *HAS_GLOBAL_POOL
}

/// Whether the host program's attempt to start the global pool succeeded. `rayon` reports that only
/// by panicking, so the panic hook skips this thread for the duration of one call.
fn probe_global_pool() -> bool {
    if cfg!(panic = "abort") {
        return true;
    }
    let (host_hook, probing_thread) = (Arc::new(panic::take_hook()), thread::current().id());
    let delegate = Arc::clone(&host_hook);
    panic::set_hook(Box::new(move |info| {
        if thread::current().id() != probing_thread {
            delegate(info);
        }
    }));
    let is_running = panic::catch_unwind(rayon::current_num_threads).is_ok();
    panic::set_hook(Box::new(move |info| host_hook(info)));
    is_running
}

/// A handle for each job in a pool's queue, so that its reference count is the queue's length.
/// Other threads all submit to the global pool, and a worker submits to its local queue.
fn get_queue_handle() -> Arc<()> {
    static GLOBAL_QUEUE: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
    thread_local!(static LOCAL_QUEUE: Arc<()> = Arc::default());
    let local_queue =
        rayon::current_thread_index().and_then(|_| LOCAL_QUEUE.try_with(Arc::clone).ok());
    local_queue.unwrap_or_else(|| Arc::clone(&GLOBAL_QUEUE))
}

/// Splits the indices of `weights` into consecutive tasks. Each ends with the index at which its
/// total weight reaches `task_weight`.
pub(crate) fn partition_by_weight(
    weights: impl ExactSizeIterator<Item = usize>,
    task_weight: usize,
) -> Vec<Range<usize>> {
    let (len, mut tasks, mut start, mut total) = (weights.len(), Vec::new(), 0, 0);
    for (end, weight) in (1..).zip(weights) {
        total += weight;
        if total >= task_weight || end == len {
            tasks.push(start..end);
            (start, total) = (end, 0);
        }
    }
    tasks
}

/// Splits off the first `len` of `values`, as the output of one task.
#[inline(always)]
pub(crate) fn take_prefix<'a, T>(values: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    values.split_off_mut(..len).expect("len is within values")
}

/// Runs `work` on this thread and up to `max_threads − 1` idle ones. The results are unordered.
fn run_on_workers<R: Send>(max_threads: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    if max_threads <= 1 || available_threads() == 1 {
        return vec![ensure_stack(work)];
    }
    let results = Mutex::new(Vec::new());
    run_with_helpers(max_threads.min(available_threads()) - 1, &|| {
        let result = work();
        lock(&results).push(result);
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` once per thread, with the tasks that this thread claims. Each task goes to one
/// thread, in order, so `work` can keep its state across tasks. The results are unordered.
pub(crate) fn fold_tasks<T, R: Send>(
    max_threads: usize,
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut dyn Iterator<Item = T>) -> R + Sync,
) -> Vec<R> {
    let queue = Mutex::new(tasks);
    run_on_workers(max_threads, || {
        work(&mut iter::from_fn(|| lock(&queue).next()))
    })
}

/// Runs `work` on each task. Tasks start in order, and each costs a lock: make them coarse.
pub(crate) fn for_each<T>(
    tasks: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) + Sync,
) {
    map(tasks, work);
}

/// Returns the result of `work` for each task, in task order.
pub(crate) fn map<T, R: Send>(
    tasks: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let tasks = tasks.into_iter();
    let max_threads = tasks.size_hint().1.unwrap_or(usize::MAX);
    if max_threads <= 1 || available_threads() == 1 {
        return ensure_stack(|| tasks.map(work).collect());
    }
    let per_thread = fold_tasks(max_threads, tasks.enumerate(), |claimed| {
        Vec::from_iter(claimed.map(|(index, task)| (index, work(task))))
    });
    let mut results: Vec<_> = per_thread.into_iter().flatten().collect();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A fallible [`map`]. No task starts after an error, and the first error in task order is
/// returned.
pub(crate) fn try_map<T, R: Send>(
    tasks: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let has_failed = AtomicBool::new(false);
    let tasks = (tasks.into_iter()).take_while(|_| !has_failed.load(Ordering::Relaxed));
    let record_failure = |_: &_| has_failed.store(true, Ordering::Relaxed);
    Result::from_iter(map(tasks, |task| work(task).inspect_err(record_failure)))
}

/// [`try_map`] with scratch buffers. `new_scratch` is called at most once per thread.
pub(crate) fn try_map_with<T, S: Send, R: Send>(
    tasks: impl IntoIterator<Item = T, IntoIter: Send>,
    new_scratch: impl Fn() -> Result<S> + Sync,
    work: impl Fn(&mut S, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let scratch_pool = Mutex::new(Vec::new());
    try_map(tasks, |task| {
        let pooled = lock(&scratch_pool).pop();
        let mut scratch = pooled.map_or_else(&new_scratch, Ok)?;
        let result = work(&mut scratch, task)?;
        lock(&scratch_pool).push(scratch);
        Ok(result)
    })
}

/// As [`for_each`], but this thread starts from the first task and its helpers from the last.
/// Across repeated calls, each thread then tends to get the tasks whose data it has cached.
pub(crate) fn for_each_from_ends<T: Send>(tasks: Vec<T>, work: impl Fn(T) + Sync) {
    let (max_threads, caller) = (tasks.len(), thread::current().id());
    let queue = Mutex::new(tasks.into_iter());
    run_on_workers(max_threads, || {
        let claim = match thread::current().id() == caller {
            true => Iterator::next,
            false => DoubleEndedIterator::next_back,
        };
        iter::from_fn(|| claim(&mut *lock(&queue))).for_each(&work);
    });
}

/// Runs both closures, concurrently if a thread is idle.
pub(crate) fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut a, mut b) = (None, None);
    let tasks: [Box<dyn FnOnce() + Send>; 2] = [
        Box::new(|| a = Some(first())),
        Box::new(|| b = Some(second())),
    ];
    for_each(tasks, |task| task());
    a.zip(b).expect("both have run")
}

/// The state that a caller shares with its helpers. Queued jobs may hold it after the call ends.
struct SharedJob {
    /// `None` once the calling thread has returned from `work`.
    work: Mutex<Option<&'static (dyn Fn() + Sync)>>,
    /// The number of helpers that are running `work`.
    active_helper_count: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    caller: Thread,
}

fn run_with_helpers(helper_count: usize, work: &(dyn Fn() + Sync)) {
    // SAFETY: only the lifetime changes. A helper reads `work` and increments the count under one
    // lock. `JoinGuard` clears `work` under that lock and waits for the count to reach 0 before
    // this function returns or unwinds.
    let erased =
        unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
    let job = Arc::new(SharedJob {
        work: Mutex::new(Some(erased)),
        active_helper_count: AtomicUsize::new(0),
        panic: Mutex::new(None),
        caller: thread::current(),
    });
    let guard = JoinGuard(&job);
    let (queue, caller_cpu) = (get_queue_handle(), cpu_affinity::get_current_cpu());
    for _ in 0..helper_count.min(MAX_QUEUED_JOBS.saturating_sub(Arc::strong_count(&queue))) {
        let (job, queue) = (Arc::clone(&job), Arc::clone(&queue));
        rayon::spawn(move || {
            drop(queue);
            if let Some(cpu) = caller_cpu {
                cpu_affinity::migrate_from(cpu);
            }
            job.run_as_helper();
        });
    }
    job.run(work);
    drop(guard);
    if let Some(payload) = lock(&job.panic).take() {
        panic::resume_unwind(payload);
    }
}

impl SharedJob {
    fn run_as_helper(&self) {
        let work_lock = lock(&self.work);
        let Some(work) = *work_lock else { return };
        self.active_helper_count.fetch_add(1, Ordering::Relaxed);
        drop(work_lock);
        self.run(work);
        self.active_helper_count.fetch_sub(1, Ordering::Release);
        self.caller.unpark();
    }

    /// Stores a panic, such as one in a user's callback, for the calling thread to resume.
    fn run(&self, work: &(dyn Fn() + Sync)) {
        let was_in_region = IN_PARALLEL_REGION.replace(true);
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| ensure_stack(work))) {
            *lock(&self.panic) = Some(payload);
        }
        IN_PARALLEL_REGION.set(was_in_region);
    }
}

/// On drop, stops new helpers from starting and waits for the active ones.
struct JoinGuard<'a>(&'a SharedJob);

impl Drop for JoinGuard<'_> {
    fn drop(&mut self) {
        // A helper's last task usually ends sooner than a sleeping thread can wake.
        const MAX_SPINS: usize = 1 << 12;
        *lock(&self.0.work) = None;
        let mut spins = 0..MAX_SPINS;
        while self.0.active_helper_count.load(Ordering::Acquire) > 0 {
            match spins.next() {
                Some(_) => hint::spin_loop(),
                None => thread::park(),
            }
        }
    }
}

/// Runs `work` on a new stack if little of this thread's remains. OpenBLAS's thread-local storage
/// takes 60 KiB from every thread's stack, which can leave a small one only 16 KiB.
pub(crate) fn ensure_stack<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(feature = "openblas")]
    if stacker::remaining_stack().is_some_and(|bytes| bytes < 64 << 10) {
        return stacker::grow(256 << 10, work);
    }
    work()
}

/// Locks `mutex`, ignoring poisoning.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
