//! Quantities that are linear in a Student t's scale.

/// `constant + s · rate` at the scale `s`. The rate of a Gaussian is 0.
#[derive(Clone, Copy)]
pub struct InScale<T> {
    pub constant: T,
    pub rate: T,
}

impl<T> InScale<T> {
    /// With the same value in both terms.
    pub fn splat(value: T) -> Self
    where
        T: Clone,
    {
        Self { constant: value.clone(), rate: value }
    }

    #[inline(always)]
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> InScale<U> {
        InScale { constant: change(self.constant), rate: change(self.rate) }
    }

    /// Combines the constants, and then the rates.
    #[inline(always)]
    pub fn zip_map<U, V>(
        self,
        other: InScale<U>,
        mut combine: impl FnMut(T, U) -> V,
    ) -> InScale<V> {
        InScale {
            constant: combine(self.constant, other.constant),
            rate: combine(self.rate, other.rate),
        }
    }

    #[inline(always)]
    pub fn terms(&self) -> [&T; 2] {
        [&self.constant, &self.rate]
    }

    #[inline(always)]
    pub fn terms_mut(&mut self) -> [&mut T; 2] {
        [&mut self.constant, &mut self.rate]
    }
}
