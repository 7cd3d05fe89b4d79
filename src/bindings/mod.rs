//! The Python extension `convexmeasure._core`. Inputs arrive checked, as C-ordered float64 arrays.

mod arrays;
mod bodies;
mod call;
mod center;
mod estimates;
mod gaussian;
mod likelihood;
mod parallel;
mod polytopes;
mod remote;
mod samplers;
mod shapes;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("TOLERANCE", crate::body::TOLERANCE)?;
    module.add_class::<polytopes::RoundPolytope>()?;
    module.add_class::<samplers::Sampler>()?;
    module.add_function(wrap_pyfunction!(polytopes::parallelepiped_log_volume, module)?)?;
    module.add_function(wrap_pyfunction!(samplers::grid_nodes, module)?)?;
    module.add_function(wrap_pyfunction!(samplers::clip_and_check, module)?)?;
    module.add_function(wrap_pyfunction!(remote::serve, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::first_bad, module)?)?;
    module.add_function(wrap_pyfunction!(estimates::product, module)?)?;
    module.add_function(wrap_pyfunction!(likelihood::box_likelihoods, module)?)?;
    module.add_function(wrap_pyfunction!(parallel::parallel_groups, module)?)?;
    bodies::register(module)?;
    center::register(module)?;
    gaussian::register(module)
}
