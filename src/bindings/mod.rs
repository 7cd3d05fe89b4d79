//! The Python extension `convexmeasure._core`. Inputs arrive checked, as C-ordered float64 arrays.

mod arrays;
mod bodies;
mod call;
mod center;
mod densities;
mod estimates;
mod field;
mod gaussian;
mod likelihood;
mod parallel;
mod problem;
mod quadratic;
mod remote;
mod samplers;
mod shapes;
mod sparse;
mod stopping;
mod tools;
mod truncated;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("TOLERANCE", crate::body::TOLERANCE)?;
    module.add("ASYMMETRY", crate::numeric::semidefinite::ROUNDING)?;
    module
        .add("DENSITIES", crate::density::KINDS.iter().map(|(name, _)| name).collect::<Vec<_>>())?;
    module.add_class::<call::Deadline>()?;
    module.add_function(wrap_pyfunction!(call::timeout_message, module)?)?;
    module.add_function(wrap_pyfunction!(call::predicted_seconds, module)?)?;
    module.add_function(wrap_pyfunction!(samplers::grid_nodes, module)?)?;
    module.add_function(wrap_pyfunction!(samplers::clip_and_check, module)?)?;
    module.add_function(wrap_pyfunction!(densities::log_densities, module)?)?;
    module.add_function(wrap_pyfunction!(remote::serve, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::first_bad, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood::box_likelihoods, module)?)?;
    module.add_function(wrap_pyfunction!(parallel::parallel_groups, module)?)?;
    bodies::register(module)?;
    center::register(module)?;
    estimates::register(module)?;
    field::register(module)?;
    problem::register(module)?;
    quadratic::register(module)?;
    sparse::register(module)?;
    stopping::register(module)?;
    truncated::register(module)?;
    gaussian::register(module)
}
