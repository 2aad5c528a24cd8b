//! Keeps a helper thread off the CPU of the thread that it helps.
//!
//! OpenBLAS's threads spin for the first 0.1 s of a process. Linux then sees no idle CPU, and often
//! schedules a new thread beside its creator, which makes a first call sequential.

cfg_select! {
    all(target_os = "linux", feature = "openblas") => {
        use std::cell::Cell;

        /// Returns the CPU that this thread is running on.
        pub(super) fn get_current_cpu() -> Option<usize> {
            // SAFETY: `sched_getcpu` has no preconditions.
            usize::try_from(unsafe { libc::sched_getcpu() }).ok()
        }

        /// Migrates this thread if it is on `cpu` and its affinity mask allows another. The mask is
        /// restored. A thread migrates only once, since a pool may have more threads than CPUs.
        pub(super) fn migrate_from(cpu: usize) {
            thread_local!(static HAS_MIGRATED: Cell<bool> = const { Cell::new(false) });
            let size = size_of::<libc::cpu_set_t>();
            if get_current_cpu() != Some(cpu) || cpu >= 8 * size || HAS_MIGRATED.replace(true) {
                return;
            }
            // SAFETY: `PR_GET_SECCOMP` reads no arguments. A mask is `size` bytes of plain data,
            // and has a bit for `cpu`.
            unsafe {
                // A seccomp filter may kill the process for setting a mask.
                let has_filter = libc::prctl(libc::PR_GET_SECCOMP) > 0;
                let mut original_mask = std::mem::zeroed();
                if !has_filter && libc::sched_getaffinity(0, size, &mut original_mask) == 0 {
                    let mut mask = original_mask;
                    libc::CPU_CLR(cpu, &mut mask);
                    if libc::sched_setaffinity(0, size, &mask) == 0 {
                        libc::sched_setaffinity(0, size, &original_mask);
                    }
                }
            }
        }
    }
    _ => {
        pub(super) fn get_current_cpu() -> Option<usize> {
            None
        }

        pub(super) fn migrate_from(_cpu: usize) {}
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn migration_restores_the_affinity_mask() {
        let read_mask = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            let mut lines = status.lines();
            let mask = lines.find(|line| line.starts_with("Cpus_allowed_list"));
            mask.unwrap().to_owned()
        };
        let expected = read_mask();
        super::migrate_from(usize::MAX);
        super::migrate_from(super::get_current_cpu().unwrap_or(0));
        assert_eq!(read_mask(), expected);
    }
}
