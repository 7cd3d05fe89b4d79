//! Threads, executors, cancellation and progress for one call.

mod deadline;
mod phase;
mod work;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

pub use deadline::Deadline;
pub use phase::Phase;
pub use work::{Context, Executor, Message, Recipe, Source, Work};

use crate::{Error, Result};

/// Often enough for Ctrl-C to feel immediate, rarely enough to cost nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Nanoseconds of work between two looks at the clock.
const CHECK_EVERY: f64 = 50e3;

/// Hears from the calling thread, and only from it, a few times a second.
pub trait Watcher: Send + Sync {
    /// Takes the finished and the planned work so far. An error stops the call.
    fn poll(&self, phase: Option<Phase>, done: f64, planned: f64) -> Result<()>;
}

/// The resources and limits of one call. Results never depend on the number of workers.
///
/// Its threads live as long as it does. Calls that run at the same time need one each, since a
/// failure stops all that share it.
#[derive(Clone)]
pub struct Run {
    workers: usize,
    deadline: Deadline,
    watcher: Option<Arc<dyn Watcher>>,
    executor: Option<Arc<dyn Executor>>,
    /// Work inside a unit is already counted in that unit's progress.
    nested: bool,
    state: Arc<State>,
}

struct State {
    caller: ThreadId,
    last_poll: Mutex<Instant>,
    phase: Mutex<Option<Phase>>,
    cancelled: AtomicBool,
    done: AtomicU64,
    planned: AtomicU64,
    /// A pool of the call's own, because a shared one would hang after `fork()`.
    pool: OnceLock<Option<rayon::ThreadPool>>,
}

impl Default for Run {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Run {
    /// A run on that many threads, the calling one included; 0 means every available core.
    pub fn new(workers: usize) -> Self {
        let state = State {
            caller: thread::current().id(),
            last_poll: Mutex::new(Instant::now()),
            phase: Mutex::new(None),
            cancelled: AtomicBool::new(false),
            done: AtomicU64::new(0),
            planned: AtomicU64::new(0),
            pool: OnceLock::new(),
        };
        let state = Arc::new(state);
        Self {
            workers,
            deadline: Deadline::default(),
            watcher: None,
            executor: None,
            nested: false,
            state,
        }
    }

    /// Stops the run this long from now.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.with_deadline(Deadline::after(timeout))
    }

    pub(crate) fn with_deadline(&self, deadline: Deadline) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.deadline
    }

    /// The run for the first of that many phases, which share the time left evenly.
    pub(crate) fn shared_by(&self, phases: usize) -> Self {
        self.with_deadline(self.deadline.shared_by(phases))
    }

    /// The run for a phase that was given that share by a run elsewhere.
    pub(crate) fn with_share(&self, share: Option<Duration>) -> Self {
        self.with_deadline(self.deadline.with_share(share))
    }

    /// The same run, stopped at the end of its share of the time.
    pub(crate) fn within_share(&self) -> Self {
        self.with_deadline(self.deadline.within_share())
    }

    /// The nanoseconds that the cost model predicted for all that [`Self::map`] was given.
    pub(crate) fn planned(&self) -> u64 {
        self.state.planned.load(Relaxed)
    }

    /// The number of threads that [`Self::map`] can use.
    pub(crate) fn threads(&self) -> usize {
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        if self.workers == 0 { cores() } else { self.workers }
    }

    /// The threads among which a batch divides the time left. Counting the cores takes a system call, so
    /// this is 1 without a deadline.
    pub(crate) fn threads_sharing_time(&self) -> usize {
        if self.time_left().is_some() { self.threads() } else { 1 }
    }

    /// Reports to the watcher, which may stop the run.
    pub(crate) fn with_watcher(self, watcher: Arc<dyn Watcher>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Hands [`Work`] to the executor. Preparation stays here.
    pub(crate) fn with_executor(self, executor: Arc<dyn Executor>) -> Self {
        Self { executor: Some(executor), ..self }
    }

    /// Whether [`Self::spread`] sends its units away, which then must own their data.
    pub(crate) fn has_executor(&self) -> bool {
        self.executor.is_some()
    }

    /// The same run without its executor, for work too small to send away.
    pub(crate) fn local(&self) -> Self {
        Self { executor: None, ..self.clone() }
    }

    /// The same run on the current thread alone.
    pub(crate) fn single_threaded(&self) -> Self {
        Self { workers: 1, ..self.clone() }
    }

    /// The time left before the deadline, if there is one.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline.time_left()
    }

    /// The same for a cost model: infinite without a deadline.
    pub(crate) fn nanoseconds_left(&self) -> f64 {
        self.time_left().map_or(f64::INFINITY, |left| left.as_nanos() as f64)
    }

    /// Says what the call is doing. The phases within one unit of work are passed over.
    pub(crate) fn report(&self, phase: Phase) {
        if !self.nested {
            self.report_from_unit(phase);
        }
    }

    /// For a unit that is so long that it stands for all.
    pub(crate) fn report_from_unit(&self, phase: Phase) {
        if thread::current().id() == self.state.caller {
            *self.state.phase.lock().unwrap_or_else(PoisonError::into_inner) = Some(phase);
        }
    }

    pub(crate) fn phase(&self) -> Option<Phase> {
        *self.state.phase.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The phase, or else the share of the planned work that is finished.
    pub(crate) fn progress(&self) -> Option<String> {
        let share = 100.0 * self.state.done.load(Relaxed) as f64 / self.planned() as f64;
        let of_work = || share.is_finite().then(|| format!("computation ({share:.0}% done)"));
        self.phase().map(|phase| phase.to_string()).or_else(of_work)
    }

    /// Fails if the run should stop. Every loop calls this at least every few milliseconds.
    pub(crate) fn check(&self) -> Result<()> {
        if self.state.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let now = Instant::now();
        self.poll(now)?;
        self.deadline.check(now)
    }

    /// A cheap way for a loop whose rounds cost about that many nanoseconds to [`Self::check`].
    pub(crate) fn pacer(&self, cost: f64) -> Pacer<'_> {
        let period = (CHECK_EVERY / cost).clamp(1.0, 1e6) as u32;
        Pacer { run: self, period, left: period }
    }

    fn poll(&self, now: Instant) -> Result<()> {
        let state = &self.state;
        let Some(watcher) = &self.watcher else { return Ok(()) };
        if thread::current().id() != state.caller {
            return Ok(());
        }
        let mut last_poll = state.last_poll.lock().unwrap_or_else(PoisonError::into_inner);
        if now - *last_poll < POLL_INTERVAL {
            return Ok(());
        }
        *last_poll = now;
        match self.phase() {
            phase @ Some(Phase { done: done @ 1.., planned: Some(planned), .. }) => {
                watcher.poll(phase, done as f64, planned as f64)
            }
            phase => watcher.poll(
                phase,
                state.done.load(Relaxed) as f64,
                state.planned.load(Relaxed) as f64,
            ),
        }
    }

    /// Applies `task` to every item and returns the results in order.
    ///
    /// `cost` is a rough total in nanoseconds: small jobs stay on the calling thread.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        cost: f64,
        task: impl Fn(T, &Run) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let count = items.len();
        let each = if self.nested { 0 } else { (cost / count.max(1) as f64) as u64 };
        self.state.planned.fetch_add(each.saturating_mul(count as u64), Relaxed);
        let inner = Self { workers: 1, executor: None, nested: true, ..self.clone() };
        let counted = |item| {
            let result = task(item, &inner);
            self.state.done.fetch_add(each, Relaxed);
            result
        };
        let threads = count.min((cost / crate::cost::THREAD) as usize);
        match (self.workers != 1 && threads > 1).then(|| self.pool()).flatten() {
            Some(pool) => self.map_on(pool, threads, items, counted),
            None if cost < crate::cost::THREAD => items.into_iter().map(counted).collect(),
            None => {
                items.into_iter().map(|item| self.check().and_then(|()| counted(item))).collect()
            }
        }
    }

    /// The helpers of the calling thread; none if the system refuses to start them.
    fn pool(&self) -> Option<&rayon::ThreadPool> {
        let build = || {
            let helpers = self.threads() - 1;
            let builder = rayon::ThreadPoolBuilder::new().num_threads(helpers);
            (helpers > 0).then(|| builder.build().ok())?
        };
        self.state.pool.get_or_init(build).as_ref()
    }

    fn map_on<T: Send, R: Send>(
        &self,
        pool: &rayon::ThreadPool,
        threads: usize,
        items: Vec<T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let queue = Mutex::new(items.into_iter().enumerate());
        let failure = OnceLock::new();
        let fail = |error| {
            // The first error is the cause; the others are its echo.
            let _ = failure.set(error);
            self.state.cancelled.store(true, Relaxed);
        };
        let drain = || {
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let mut results = Vec::new();
            while let Some((index, item)) = next() {
                match self.check().and_then(|()| task(item)) {
                    Ok(result) => results.push((index, result)),
                    Err(error) => {
                        fail(error);
                        break;
                    }
                }
            }
            results
        };
        let mut results = pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..pool.current_num_threads().min(threads - 1) {
                let sender = sender.clone();
                scope.spawn(move |_| drop(sender.send(drain())));
            }
            drop(sender);
            let mut results = drain();
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(more) => results.extend(more),
                    // The helpers watch the deadline themselves, and may still make a result of it.
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        self.poll(Instant::now()).unwrap_or_else(fail)
                    }
                    Err(mpsc::RecvTimeoutError::Disconnected) => return results,
                }
            }
        });
        self.state.cancelled.store(false, Relaxed);
        if let Some(error) = failure.into_inner() {
            return Err(error);
        }
        results.sort_unstable_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// Checks a run on some of the rounds of a loop.
pub struct Pacer<'a> {
    run: &'a Run,
    period: u32,
    left: u32,
}

impl Pacer<'_> {
    /// Counts one round.
    #[inline(always)]
    pub fn tick(&mut self) -> Result<()> {
        if self.left > 1 {
            self.left -= 1;
            return Ok(());
        }
        self.check()
    }

    /// Checks now, before a round that is much more expensive than the others.
    pub(crate) fn check(&mut self) -> Result<()> {
        self.left = self.period;
        self.run.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order() {
        let squares = Run::new(3).map((0..100).collect(), 1e9, |i: usize, _| Ok(i * i)).unwrap();
        assert_eq!(squares, (0..100).map(|i| i * i).collect::<Vec<_>>());
    }

    #[test]
    fn the_first_error_stops_the_other_threads() {
        let outcome = Run::new(2).map(vec![0, 1], 1e9, |i, run| -> Result<()> {
            if i == 1 {
                return Err(Error::Invalid("the cause".into()));
            }
            loop {
                run.check()?;
            }
        });
        assert_eq!(outcome.unwrap_err().to_string(), "the cause");
    }
}
