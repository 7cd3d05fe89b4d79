//! The connected components of a graph.

/// The components of the graph on `0..count`, each in increasing order, by union-find.
pub fn components(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut node: usize) -> usize {
        while parents[node] != node {
            parents[node] = parents[parents[node]];
            node = parents[node];
        }
        node
    }
    let mut parents: Vec<usize> = (0..count).collect();
    let mut groups_left = count;
    for (a, b) in edges {
        let (a, b) = (root(&mut parents, a), root(&mut parents, b));
        parents[a.max(b)] = a.min(b);
        groups_left -= usize::from(a != b);
        if groups_left == 1 {
            break;
        }
    }
    let mut groups = vec![Vec::new(); count];
    for node in 0..count {
        groups[root(&mut parents, node)].push(node);
    }
    groups.retain(|group| !group.is_empty());
    groups
}
