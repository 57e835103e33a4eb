//! How much memory the machine and the process's control groups can still give.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use procfs::process::Process;
use procfs::{Current, Meminfo};

/// For each version of control groups: the file with a group's limit, and the entry of its `memory.stat` that counts the
/// memory which the system cannot take back.
const LIMIT_FILES: [(&str, &str); 2] = [("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")];

/// A thread's latest answer on free memory. The query takes longer than a small load does.
pub struct Recent(Cell<Option<(Instant, usize)>>);

impl Recent {
    const LIFETIME: Duration = Duration::from_millis(100);

    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// The memory that is available, with the bytes that the caller has `taken` already.
    pub fn available_with(&self, taken: usize) -> usize {
        let recent = self.0.get().filter(|(time, _)| time.elapsed() < Self::LIFETIME);
        let answer = recent.unwrap_or_else(|| (Instant::now(), available_memory() + taken));
        self.0.set(Some(answer));
        answer.1
    }
}

/// The bytes that the process can still take without swapping or meeting a limit.
pub fn available_memory() -> usize {
    let on_machine = Meminfo::current().ok().and_then(|memory| memory.mem_available).unwrap_or(0);
    let in_groups = own_groups().into_iter().flatten().filter_map(|(root, group)| room_along(&root, &group));
    in_groups.fold(on_machine, u64::min) as usize
}

/// The mount point of each hierarchy that may limit memory, with the process's group below it.
fn own_groups() -> Option<Vec<(PathBuf, PathBuf)>> {
    let process = Process::myself().ok()?;
    let (groups, mounts) = (process.cgroups().ok()?, process.mountinfo().ok()?);
    let below = |mount: procfs::process::MountInfo| {
        let group = groups.0.iter().find(|group| match mount.fs_type.as_str() {
            "cgroup2" => group.controllers.is_empty(),
            "cgroup" => {
                mount.super_options.contains_key("memory") && group.controllers.iter().any(|name| name == "memory")
            }
            _ => false,
        })?;
        Some((mount.mount_point, Path::new(&group.pathname).strip_prefix(&mount.root).ok()?.to_owned()))
    };
    Some(mounts.into_iter().filter_map(below).collect())
}

/// The least room that `group` or any group above it has left. `None` if none has a limit.
fn room_along(root: &Path, group: &Path) -> Option<u64> {
    let room = |directory: PathBuf| {
        let read = |file: &str| std::fs::read_to_string(directory.join(file)).ok();
        LIMIT_FILES.into_iter().find_map(|(file, entry)| {
            let (limit, counts) = (read(file)?.trim().parse::<u64>().ok()?, read("memory.stat")?);
            let used = counts.lines().find_map(|line| line.strip_prefix(entry)?.strip_prefix(' ')?.parse().ok())?;
            Some(limit.saturating_sub(used))
        })
    };
    group.ancestors().map(|group| root.join(group)).filter_map(room).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_on_the_way_up_decides() {
        for (file, entry) in LIMIT_FILES {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(root.path().join("slice/service/worker")).unwrap();
            let limit = |group: &str, limit: &str, used: u64| {
                std::fs::write(root.path().join(group).join(file), format!("{limit}\n")).unwrap();
                std::fs::write(root.path().join(group).join("memory.stat"), format!("{entry}_thp 7\n{entry} {used}\n"))
                    .unwrap();
            };
            let room = || room_along(root.path(), "slice/service/worker".as_ref());
            limit("slice/service/worker", "max", 10);
            assert_eq!(room(), None);
            limit("slice/service", "500", 100);
            limit("slice", "1000", 900);
            assert_eq!(room(), Some(100));
            limit("", "50", 60);
            assert_eq!(room(), Some(0));
        }
    }

    #[test]
    fn this_machine_has_some_memory_left() {
        assert!((1..Meminfo::current().unwrap().mem_total as usize).contains(&available_memory()));
    }
}
