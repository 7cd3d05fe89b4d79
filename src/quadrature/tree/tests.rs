use super::*;
use crate::numeric::normal::log_mass;

fn solved(nodes: Vec<Node>) -> Quadrature {
    let run = Run::default();
    Tree::new(nodes, &run).unwrap().unwrap().probability(|_| true, &run).unwrap()
}

fn walk(limits: impl Iterator<Item = Interval>) -> Vec<Node> {
    let node = |(step, limits): (usize, Interval)| {
        let parent = step.checked_sub(1);
        Node { parent, slope: f64::from(parent.is_some()), deviation: 1.0, limits }
    };
    limits.enumerate().map(node).collect()
}

#[test]
fn a_walk_stays_positive_as_sparre_andersen_says() {
    let exact: f64 = (1..=60).map(|step| (1.0 - 0.5 / f64::from(step)).ln()).sum();
    let found = solved(walk(std::iter::repeat_n(Interval::above(0.0), 60)));
    assert!((found.log_value - exact).abs() <= found.error && found.error < 1e-6, "{found:?}");
}

#[test]
fn a_walk_reaches_a_far_limit_through_free_steps() {
    let limits =
        (0..25).map(|step| if step == 15 { Interval::above(400.0) } else { Interval::LINE });
    let found = solved(walk(limits));
    let exact = log_mass(100.0, f64::INFINITY);
    assert!((found.log_value - exact).abs() <= found.error && found.error < 1e-6, "{found:?}");
}

#[test]
fn only_products_along_paths_make_a_tree() {
    let times: [f64; 6] = [3.0, 1.0, 6.0, 2.0, 5.0, 4.0];
    let chain = |a: usize, b: usize| (times[a].min(times[b]) / times[a].max(times[b])).sqrt();
    let limits = [Interval::above(0.0); 6];
    let run = Run::default();
    let found = solved(Node::of_correlations(&limits, chain, &run).unwrap().unwrap());
    assert!((found.log_value.exp() - 231.0 / 1024.0).abs() < 1e-9);
    let nudged = |a, b| chain(a, b) + if a + b == 3 && a * b == 2 { 1e-9 } else { 0.0 };
    assert!(Node::of_correlations(&limits, nudged, &run).unwrap().is_none());
}
