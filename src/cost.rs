//! The one cost model: nanoseconds on one core, as functions of sizes.
//!
//! Without a timeout, methods are chosen and threads started by these figures alone, so a seed gives the
//! same result on a busy machine. Changing one can change the method, and where the default limit on work
//! stops a call. `python -m benches model` sets them beside measured times.

/// A thread is worth starting for about this much work.
pub const THREAD: f64 = 150e3;
/// The work that a unit of a batch should hold.
pub const UNIT: f64 = 3e5;

// Linear algebra.

/// A large matrix product with that many multiply-adds.
pub fn product(multiply_adds: f64) -> f64 {
    0.03 * multiply_adds
}

/// The same in single precision.
pub fn single_product(multiply_adds: f64) -> f64 {
    product(multiply_adds) / 2.0
}

/// Reading a covariance and factoring it.
pub fn checking_a_covariance(dim: f64) -> f64 {
    2.0 * dim * dim + product(dim.powi(3))
}

// Bodies.

/// What questions to a body cost.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// The nanoseconds for one point of many whose membership is tested.
    pub membership: f64,
    /// The nanoseconds to follow one ray to the boundary.
    pub exit: f64,
    /// The body is best asked from the calling thread alone, about many points at once.
    pub single_threaded: bool,
}

impl Costs {
    fn new(membership: f64, exit: f64) -> Self {
        Self { membership, exit, single_threaded: false }
    }

    /// A guess, for compiled code that reads each coordinate once.
    pub(crate) fn of_membership_test(dim: usize) -> Self {
        let guess = 20.0 + 2.0 * dim as f64;
        Self::new(guess, guess)
    }

    /// A guess, which only sets how the default limit on work counts a query.
    pub(crate) fn of_python_test(is_vectorized: bool) -> Self {
        let guess = if is_vectorized { 300.0 } else { 2000.0 };
        Self { single_threaded: true, ..Self::new(guess, guess) }
    }

    pub(crate) fn of_polytope((dim, facets): (usize, usize)) -> Self {
        let (entries, facets) = ((dim * facets) as f64, facets as f64);
        Self::new(0.04 * entries + 0.3 * facets, 0.2 * entries + 4.0 * facets)
    }

    pub(crate) fn of_ball(dim: usize, p: f64) -> Self {
        let (per_coordinate, passes_per_exit) = match p {
            2.0 => (0.3, 4.0),
            1.0 => (1.0, 10.0),
            _ => (15.0, 12.0),
        };
        let membership = 5.0 + per_coordinate * dim as f64;
        Self::new(membership, passes_per_exit * membership)
    }

    /// Of a hull or zonotope, whose questions are linear programs of that size. Fitted to billiard
    /// flights, and to unrelated points near the boundary.
    pub(crate) fn of_combinations(rows: usize, columns: usize) -> Self {
        let (rows, columns) = (rows as f64, columns as f64);
        let pivot = 200.0 + 0.12 * rows * rows + (0.07 * rows + 1.0) * columns;
        let pivots = 1.0 + rows * (0.3 + 0.6 * (columns / rows).ln()).clamp(0.3, 1.5);
        Self::new(pivots * pivot, 0.6 * pivots * pivot)
    }

    /// For matrices of that order, with that many entries in all.
    pub(crate) fn of_spectrahedron(dim: usize, order: usize, entries: usize) -> Self {
        let (order, entries) = (order as f64, entries as f64);
        let membership = 10.0 + dim as f64 + 0.05 * entries + 0.03 * order.powi(3);
        let exit = 300.0 + 0.4 * entries + 15.0 * order * order + 0.3 * order.powi(3);
        Self::new(membership, exit)
    }

    /// With a map of that many entries in front.
    pub(crate) fn through_a_map(self, entries: usize) -> Self {
        let membership = self.membership + 0.04 * entries as f64;
        let exit = self.exit + 100.0 + 0.3 * entries as f64;
        Self { membership, exit, ..self }
    }

    /// Behind a chart of that many shares and equalities.
    pub(crate) fn by_log_shares(self, shape: (usize, usize)) -> Self {
        Self { membership: self.membership + log_shares(shape), ..self }
    }

    pub(crate) fn on_a_cone(self, dim: usize) -> Self {
        Self { membership: self.membership + dim as f64, ..self }
    }
}

/// Drawing one tile of a zonotope with that many generators.
pub fn tile(generators: usize, dim: usize) -> f64 {
    dim as f64 * (60.0 + generators as f64 * (3.0 + 0.25 * dim as f64))
}

// Densities, at one point of many.

/// A guess, for compiled code that takes a log or two for each coordinate.
pub fn density(dim: usize) -> f64 {
    20.0 + 5.0 * dim as f64
}

/// A guess, which sets how the default limit on work counts a call.
pub fn python_density(dim: usize, is_vectorized: bool) -> f64 {
    if is_vectorized { 300.0 + 15.0 * dim as f64 } else { 5000.0 }
}

/// A map of that many entries.
pub fn mapping(entries: usize) -> f64 {
    0.06 * entries as f64
}

/// The logs of that many gamma variates.
pub fn log_gammas(count: usize) -> f64 {
    30.0 * count as f64
}

/// Finding that many shares from their logs, under that many equalities beside their sum.
pub fn log_shares((shares, equalities): (usize, usize)) -> f64 {
    let newton_steps = if equalities == 0 { 1.0 } else { 12.0 };
    newton_steps * (50.0 + (8 + equalities * equalities) as f64 * shares as f64)
}

// One step of one chain in any body.

/// A flight and a kick, apart from the density.
pub fn leapfrog_step(body: Costs, dim: usize, is_traced: bool) -> f64 {
    let flight = 2.0 * if is_traced { body.exit } else { body.membership };
    60.0 + flight + 6.0 * dim as f64 + mapping(dim * dim)
}

pub fn metropolis_step(body: Costs, dim: usize) -> f64 {
    body.membership + 10.0 + 3.0 * dim as f64
}

/// A step of annealing among directions.
pub fn radial_step(body: Costs, dim: usize) -> f64 {
    body.exit + 40.0 + 5.0 * dim as f64
}

/// A step of hit-and-run, which finds both ends of a chord.
pub fn chord(body: Costs, dim: usize) -> f64 {
    2.0 * (body.exit + 2.0 * dim as f64)
}

/// A chord, and then a flight of about `dim / 2` bounces.
pub fn traced_flight(body: Costs, dim: usize) -> f64 {
    (1.0 + dim as f64 / 4.0) * chord(body, dim)
}

/// Half the steps of the lazy walk stay put, and a polytope tests a move by one of its columns.
pub fn grid_step(body: Costs, dim: usize, is_polytope: bool) -> f64 {
    let test = if is_polytope { body.membership / dim as f64 } else { body.membership };
    (10.0 + test) / 2.0
}

/// Clipping a point to its bounds, and checking it against equalities with that many terms.
pub fn feasibility(dim: usize, terms: usize) -> f64 {
    (dim + terms) as f64 / 2.0
}

/// A point of the ball of a p-norm, and its image under a map of that many entries.
pub fn direct_draw(dim: usize, p: f64, entries: usize) -> f64 {
    let per_coordinate = if p == 2.0 { 3.0 } else { 45.0 };
    30.0 + per_coordinate * dim as f64 + product(entries as f64)
}

// The billiard in a polytope.

/// A new force is lifted to the facets alone, which costs as much as this many velocities in a batch.
pub const LAUNCHES_PER_FORCE: f64 = 6.0;

/// With that many facets and dimensions together.
pub fn bounce(length: usize) -> f64 {
    30.0 + 0.12 * length as f64
}

/// What a curved wall of that many rows adds to a bounce. About one in `√dim` is at the wall itself.
pub fn wall(rows: usize, length: usize, dim: usize) -> f64 {
    30.0 + 0.3 * rows as f64 + (600.0 + 0.1 * (rows * length) as f64) / (dim as f64).sqrt()
}

/// What a bounce adds if its effect on the facets is computed from a matrix of that many entries.
pub fn unstored_kick(entries: usize) -> f64 {
    0.04 * entries as f64
}

/// A new velocity, lifted to the facets by a matrix of that many entries.
pub fn launch(dim: usize, entries: usize) -> f64 {
    30.0 + 2.0 * dim as f64 + 0.012 * entries as f64
}

/// In a round polytope.
pub fn bounces_per_flight(dim: usize) -> f64 {
    4.0 + dim as f64
}

/// A nearly independent draw from a round polytope, which takes about one and a half flights.
pub fn billiard_draw(dim: usize, facets: usize) -> f64 {
    1.5 * (bounces_per_flight(dim) * bounce(dim + facets) + 0.012 * (dim * facets) as f64)
}

/// The pilot that tunes annealing by billiards.
pub fn billiard_pilot(dim: usize, facets: usize) -> f64 {
    300.0 * dim as f64 * bounce(dim + facets)
}

/// The nanoseconds of annealing by billiards, times the variance of its log value, at their least.
pub fn least_billiard_inefficiency(dim: usize, facets: usize) -> f64 {
    0.03 * (dim * dim) as f64 * bounce(dim + facets)
}

// The tableau walk, for all its chains at once.

/// A move along a column of that many entries.
pub fn tableau_move(entries: usize) -> f64 {
    1.6 * entries as f64 + 15.0
}

/// Weighing and drawing that many blurred variables.
pub fn blurring(variables: usize) -> f64 {
    300.0 * variables as f64
}

// The sequential integrator.

pub fn sequential_point(stages: usize, rows: usize, multiply_adds: usize) -> f64 {
    2.0 + 2.0 * stages as f64 + 0.25 * rows as f64 + 0.02 * multiply_adds as f64
}

/// A point of a field, by a sparse factor.
pub fn field_point(stages: usize, multiply_adds: usize) -> f64 {
    4.0 * stages as f64 + 0.04 * multiply_adds as f64
}

/// The messages of a recursion on a tree, at that many points in all.
pub fn recursion(points: f64) -> f64 {
    80.0 * points
}

/// What resampling adds to a point.
pub fn resampling(stages: usize) -> f64 {
    1.5 * stages as f64
}

/// What a sampler adds to a point, to accept or refuse it.
pub fn acceptance(stages: usize) -> f64 {
    10.0 + stages as f64
}

/// The centre, the fit and the pilot of a flux space or an order polytope, made dense.
pub fn dense_preparation(dim: usize) -> f64 {
    15.0 * (dim as f64).powi(3)
}

/// A new proposal from known sites.
pub fn refit(rank: usize, rows: usize) -> f64 {
    3e3 + product((rank * rank * rows) as f64) + 10.0 * (rank * rows) as f64
}

/// A point beyond one of many rare limits. A Student t needs their probabilities anew for each point.
pub fn union_point((dim, rows): (usize, usize), limits: usize, is_student: bool) -> f64 {
    let per_limit = if is_student { 10.0 } else { 1.0 };
    50.0 + 3.0 * dim as f64 + product((dim * rows) as f64) + per_limit * limits as f64
}

// One box of a batch.

/// Of a Gaussian box.
pub fn quadrature(dim: usize) -> f64 {
    2.5 * 4f64.powi(dim as i32)
}

/// A face of a box with about that many free variables, across one segment of the holonomic path.
pub fn face(free: f64) -> f64 {
    110.0 + 5.0 * free * free
}

/// Eight nodes of the contour of a quadratic form with that many terms.
pub fn quadratic_nodes(terms: usize) -> f64 {
    100.0 + 3.0 * terms as f64
}

/// The probability of such a form.
pub fn quadratic_form(terms: usize) -> f64 {
    20.0 * quadratic_nodes(terms)
}

/// A Student t mixes the Gaussian boxes of about 200 scales, each about twice as hard as most.
pub fn student_quadrature(dim: usize) -> f64 {
    400.0 * quadrature(dim)
}

/// A probability from random points, at the default tolerance.
pub fn sampled_box(limits: usize) -> f64 {
    1e4 * limits as f64
}

/// The fits and pilots that come before a box's points.
pub fn guide(rank: usize, rows: usize) -> f64 {
    30.0 * refit(rank, rows)
}

/// The box in which one limit is the first to be broken. Extra rows make its weights uneven.
pub fn first_exit(rank: usize, rows: usize) -> f64 {
    let unevenness = if rows > rank { 20.0 } else { 10.0 };
    unevenness * sampled_box(rows) + guide(rank, rows)
}

// Truncated distributions.

/// One tilted proposal.
pub fn tilted_point(stages: usize, rows: usize) -> f64 {
    5.0 + 5.0 * stages as f64 + 0.05 * (stages * rows) as f64
}

/// One Newton step towards the best tilt.
pub fn tilting_step(stages: usize) -> f64 {
    let stages = stages as f64;
    300.0 + 50.0 * stages + stages.powi(2) + 0.1 * stages.powi(3)
}

/// That many draws of one box, if every fourth proposal is accepted.
pub fn tilted_draws(dim: usize, draws: usize) -> f64 {
    3.0 * tilting_step(dim) + 4.0 * draws as f64 * tilted_point(dim, dim)
}

/// The same for one of many boxes that share an order, whose tilt costs about four proposals.
pub fn batched_draws(dim: usize, draws: usize) -> f64 {
    4.0 * (1 + draws) as f64 * tilted_point(dim, dim)
}

/// The presolve, the fit and the tuning of a walk in a box.
pub fn walk_preparation(dim: usize) -> f64 {
    20e6 + dense_preparation(dim)
}

pub fn gibbs_sweep(dim: usize) -> f64 {
    20.0 + 8.0 * dim as f64 + 0.05 * (dim * dim) as f64
}

/// Adding one point to the moments, with that many control variates.
pub fn point_moments(dim: usize, stages: usize, controls: usize) -> f64 {
    let multiply_adds = dim * (dim + stages) + controls * (dim + 2 * stages);
    (dim + 3 * controls) as f64 + 2.0 * product(multiply_adds as f64)
}

/// The moments of one box, at the default tolerance.
pub fn box_moments(limits: usize, dim: usize) -> f64 {
    let by_gradient = 2e3 + 3.0 * quadrature(limits) + (dim as f64).powi(3);
    by_gradient.min(4e3 * (tilted_point(limits, limits) + point_moments(dim, limits, limits)))
}

// The likelihood.

/// Conditioning a member of a batch on its observed coordinates, or applying its `A`, given the factorisation.
pub const REDUCING_A_MEMBER: f64 = 200.0;

pub fn reading_a_member(width: f64) -> f64 {
    20.0 + 0.2 * width * width
}

/// A cautious figure for reducing a member whose matrices have that many entries.
pub fn reduction(entries: usize) -> f64 {
    10.0 * entries as f64
}

/// One column of an unblocked factor of that rank and size.
pub fn cholesky_column(rank: usize, size: usize) -> f64 {
    (rank * size) as f64 / 8.0
}

/// One site of a fit to that many.
pub fn site_update(sites: usize) -> f64 {
    200.0 + 0.05 * (sites as f64).powi(2)
}

pub fn likelihood_point(stages: usize, slabs: usize) -> f64 {
    stages as f64 * (4.0 + 0.02 * (stages + slabs) as f64)
}

/// With that many points, or the usual number.
pub fn sampled_likelihood(dim: usize, points: Option<f64>) -> f64 {
    points.unwrap_or(2048.0) * likelihood_point(dim, dim) + (dim as f64).powi(3)
}
