//! The density `exp(slope · x)` on an interval: of all with its mean, the one of greatest entropy.

#[derive(Clone, Copy, Debug)]
pub struct Tilted {
    pub slope: f64,
    /// One may be infinite, if the density falls towards it.
    pub ends: [f64; 2],
}

/// Below this fall across the interval, series take the place of differences that cancel.
const SMALL: f64 = 1e-3;

impl Tilted {
    /// The one whose mean is zero.
    pub fn centered(ends: [f64; 2]) -> Self {
        /// Newton's method gains double precision in these.
        const STEPS: usize = 5;
        // The barrier's slope is exact for one end, and right within a third for two.
        let mut tilted = Self { slope: 1.0 / ends[0] + 1.0 / ends[1], ends };
        for _ in 0..STEPS {
            tilted.slope -= tilted.mean() / tilted.variance();
        }
        tilted
    }

    /// The end where the density is greatest, and the direction from there.
    fn peak(&self) -> (f64, f64) {
        if self.slope > 0.0 { (self.ends[1], -1.0) } else { (self.ends[0], 1.0) }
    }

    fn width(&self) -> f64 {
        self.ends[1] - self.ends[0]
    }

    /// The fall of the log density from one end to the other.
    fn fall(&self) -> f64 {
        self.slope.abs() * self.width()
    }

    pub fn mean(&self) -> f64 {
        let (peak, inwards) = self.peak();
        let distance = match self.fall() {
            fall if fall < SMALL => self.width() * (0.5 - fall / 12.0),
            f64::INFINITY => self.slope.abs().recip(),
            fall => self.slope.abs().recip() - self.width() / fall.exp_m1(),
        };
        peak + inwards * distance
    }

    pub fn variance(&self) -> f64 {
        match self.fall() {
            fall if fall < SMALL => self.width().powi(2) / 12.0,
            f64::INFINITY => self.slope.powi(-2),
            fall => self.slope.powi(-2) - (0.5 * self.width() / (0.5 * fall).sinh()).powi(2),
        }
    }

    pub fn log_integral(&self) -> f64 {
        let length = match self.fall() {
            0.0 => self.width(),
            fall => -(-fall).exp_m1() / self.slope.abs(),
        };
        self.slope * self.peak().0 + length.ln()
    }

    /// The point with that share of the mass between it and the peak.
    pub fn quantile(&self, share: f64) -> f64 {
        let (peak, inwards) = self.peak();
        let distance = match self.fall() {
            0.0 => share * self.width(),
            fall => -(share * (-fall).exp_m1()).ln_1p() / self.slope.abs(),
        };
        peak + inwards * distance
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::moments::Moments;

    #[test]
    fn a_centred_density_has_the_moments_that_quadrature_gives() {
        for ends in
            [[-1.0, 1.0], [-1.0, 1.0001], [-3.0, 0.5], [-1e-6, 1e3], [f64::NEG_INFINITY, 2.0]]
        {
            let tilted = Tilted::centered(ends);
            let found = Moments::of_cut_gaussian(tilted.slope, 0.0, ends[0], ends[1]);
            let deviation = found.variance.sqrt();
            assert!((found.mean / deviation).abs() < 1e-6, "{ends:?}");
            assert!((tilted.variance() / found.variance - 1.0).abs() < 1e-5, "{ends:?}");
            assert!((tilted.log_integral() - found.log_integral).abs() < 1e-6, "{ends:?}");
            let mean =
                (0..100_000).map(|k| tilted.quantile((f64::from(k) + 0.5) / 1e5)).sum::<f64>();
            assert!((mean / 1e5 / deviation).abs() < 1e-4, "{ends:?}");
        }
    }
}
