//! When a call must end, and how its phases share the time until then.

use std::time::{Duration, Instant};

use crate::{Error, Result};

/// The end of a call, and of one phase's share of it. By default there is neither.
///
/// Work that improves a result keeps to its share. Work without which there is no result goes on
/// until the call's own end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deadline {
    end: Option<Instant>,
    end_of_share: Option<Instant>,
}

fn from_now(duration: Duration) -> Option<Instant> {
    Instant::now().checked_add(duration)
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { end: from_now(timeout), end_of_share: None }
    }

    /// For the first of that many phases, which share the time left evenly.
    pub fn shared_by(self, phases: usize) -> Self {
        let left = self.within_share().time_left();
        self.with_share(left.map(|left| left.div_f64(phases.max(1) as f64)))
    }

    pub fn with_share(self, share: Option<Duration>) -> Self {
        Self { end_of_share: share.and_then(from_now), ..self }
    }

    /// The deadline that ends with the share.
    pub fn within_share(self) -> Self {
        Self { end: self.end_of_share.into_iter().chain(self.end).min(), ..self }
    }

    pub fn time_left(self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub fn check(self, now: Instant) -> Result<()> {
        if self.end.is_some_and(|end| now > end) { Err(Error::Timeout) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_of_a_share_leaves_the_end_alone() {
        let hours = |deadline: Deadline| deadline.time_left().unwrap().as_secs_f64() / 3600.0;
        let phase = Deadline::after(Duration::from_secs(12 * 3600)).shared_by(2).shared_by(3);
        assert_eq!((hours(phase).round(), hours(phase.within_share()).round()), (12.0, 2.0));
        assert!(Deadline::default().shared_by(2).within_share().time_left().is_none());
    }
}
