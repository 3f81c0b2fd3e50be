//! Work on several things at once.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

/// As much as the main thread has on Unix, since any of its work can come here.
const STACK_BYTES: usize = 8 << 20;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// `work` for each item, on at most this many threads, with the results in order.
///
/// The threads are its own and not a pool's, because much of the work waits for a program, a file lock or a registry.
pub fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = Vec::from_iter(items);
    let helpers = threads.min(items.len()).saturating_sub(1);
    let (waiting, done) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
    let take_turns = || {
        while let Some((place, item)) = waiting.lock().ok().and_then(|mut it| it.next()) {
            let result = work(item);
            done.lock().into_iter().next().map(|mut it| it.push((place, result))).unwrap_or_default();
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // If the system has no thread to spare, this one does more.
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
    let mut done = done.into_inner().unwrap_or_default();
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn items_are_worked_on_at_the_same_time_and_come_back_in_order() {
        let all_three = Barrier::new(3);
        let doubled = side_by_side(0..6, 3, |number| {
            all_three.wait();
            number * 2
        });
        assert_eq!(doubled, [0, 2, 4, 6, 8, 10]);
    }
}
