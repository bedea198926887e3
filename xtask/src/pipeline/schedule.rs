//! Runs steps side by side, each after those it needs.

use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{OnceLock, mpsc};

use anyhow::Result;

pub struct Task<R> {
    pub after: Vec<usize>,
    /// Something that only one task can use at a time. A task that waits for it holds no worker.
    pub resource: Option<R>,
    /// Which workers it is for, as an index of the widths.
    pub lane: usize,
}

/// Calls `run` with the index of each task and the results of those that it needs, earlier ones first
/// and at most a lane's width at once. After an error, the tasks that need that one are left out and
/// the others go on.
pub fn run<R: Eq + Hash + Sync, T: Send + Sync, E: Send + Sync>(
    tasks: &[Task<R>],
    widths: &[usize],
    run: impl Fn(usize, Vec<&T>) -> Result<T, E> + Sync,
) -> Vec<Option<Result<T, E>>> {
    let results: Vec<OnceLock<Result<T, E>>> = tasks.iter().map(|_| OnceLock::new()).collect();
    let perform = |index: usize| {
        let needed = tasks[index].after.iter().filter_map(|&it| results[it].get()?.as_ref().ok());
        results[index].get_or_init(|| run(index, needed.collect())).is_ok()
    };
    let mut waiting_for: Vec<usize> = tasks.iter().map(|task| task.after.len()).collect();
    let mut dependents = vec![Vec::new(); tasks.len()];
    for (index, task) in tasks.iter().enumerate() {
        task.after.iter().for_each(|&needed| dependents[needed].push(index));
    }
    let mut ready: BTreeSet<usize> =
        (0..tasks.len()).filter(|&index| waiting_for[index] == 0).collect();
    let mut busy: HashSet<&R> = HashSet::new();
    let (sender, finished) = mpsc::channel();
    let mut running = vec![0; widths.len()];

    std::thread::scope(|scope| {
        loop {
            let can_start = |&index: &usize| {
                let Task { resource, lane, .. } = &tasks[index];
                running[*lane] < widths[*lane]
                    && resource.as_ref().is_none_or(|it| !busy.contains(it))
            };
            if let Some(index) = ready.iter().copied().find(can_start) {
                ready.remove(&index);
                busy.extend(&tasks[index].resource);
                running[tasks[index].lane] += 1;
                let (sender, perform) = (sender.clone(), &perform);
                scope.spawn(move || {
                    sender.send((index, catch_unwind(AssertUnwindSafe(|| perform(index)))))
                });
                continue;
            }
            let Some((index, succeeded)) =
                running.iter().any(|count| *count > 0).then(|| finished.recv().ok()).flatten()
            else {
                return;
            };
            running[tasks[index].lane] -= 1;
            if let Some(resource) = &tasks[index].resource {
                busy.remove(resource);
            }
            if succeeded.unwrap_or_else(|panic| resume_unwind(panic)) {
                for &dependent in &dependents[index] {
                    waiting_for[dependent] -= 1;
                    if waiting_for[dependent] == 0 {
                        ready.insert(dependent);
                    }
                }
            }
        }
    });
    results.into_iter().map(OnceLock::into_inner).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::time::Duration;

    use super::*;

    /// Runs `tasks`, of which those at `meeting` wait for each other, and so must run at the same time.
    fn meet(tasks: &[Task<u8>], widths: &[usize], meeting: [usize; 2]) {
        let channels =
            meeting.map(|_| mpsc::sync_channel(1)).map(|(to, from)| (to, Mutex::new(from)));
        let results = run(tasks, widths, |index, _| {
            let Some(side) = meeting.iter().position(|it| *it == index) else { return Ok(()) };
            channels[1 - side].0.send(()).unwrap();
            channels[side].1.lock().unwrap().recv_timeout(Duration::from_secs(60))
        });
        assert!(results.iter().all(|it| *it == Some(Ok(()))), "{results:?}");
    }

    #[test]
    fn a_task_that_waits_for_a_resource_holds_no_worker() {
        let tasks =
            [Some(0), Some(0), None].map(|resource| Task { after: Vec::new(), resource, lane: 0 });
        meet(&tasks, &[2], [0, 2]);
    }

    #[test]
    fn a_full_lane_holds_up_no_other() {
        let tasks = [0, 0, 1].map(|lane| Task { after: Vec::new(), resource: None, lane });
        meet(&tasks, &[1, 1], [0, 2]);
    }

    #[test]
    fn any_graph_keeps_its_order_and_resources_and_stops_only_behind_a_failure() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..50 {
            let tasks: Vec<Task<usize>> = (0..30)
                .map(|index| Task {
                    after: (0..index).filter(|_| random.u8(..12) == 0).collect(),
                    resource: random.choice([Some(0), Some(1), None]).flatten(),
                    lane: random.usize(..2),
                })
                .collect();
            let failing = random.usize(..30);
            let (done, resources) = (Mutex::new(BTreeSet::new()), [Mutex::new(()), Mutex::new(())]);
            run(&tasks, &[3, 1], |index, needed: Vec<&usize>| {
                assert!(needed.into_iter().eq(&tasks[index].after));
                let _held = tasks[index].resource.map(|it| resources[it].try_lock().unwrap());
                std::thread::yield_now();
                let mut done = done.lock().unwrap();
                assert!(tasks[index].after.iter().all(|needed| done.contains(needed)));
                if done.insert(index) && index != failing { Ok(index) } else { Err(()) }
            });
            let done = done.into_inner().unwrap();
            for (index, task) in tasks.iter().enumerate() {
                assert_eq!(
                    done.contains(&index),
                    task.after.iter().all(|it| done.contains(it) && *it != failing)
                );
            }
        }
    }
}
