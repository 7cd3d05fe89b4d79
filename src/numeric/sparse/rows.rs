//! Sparse rows in which a column can be replaced by a combination of others.

/// One term of a row. Its type decides what counts as cancelled.
pub trait Coefficient: Copy {
    fn column(&self) -> usize;
    /// The product, in this term's column.
    fn times(&self, factor: &Self) -> Self;
    /// The sum, unless it cancels.
    fn plus(&self, other: &Self) -> Option<Self>;
    /// Whether the term is too small to be worth a new entry.
    fn is_negligible(&self) -> bool {
        false
    }
}

pub struct Rows<T> {
    rows: Vec<Vec<T>>,
    /// The rows that have, or once had, a term in each column.
    users: Vec<Vec<u32>>,
    /// The number that have one now.
    counts: Vec<usize>,
    entries: usize,
    merged: Vec<T>,
}

impl<T: Coefficient> Rows<T> {
    /// Each row is in the order of its columns.
    pub fn new(rows: Vec<Vec<T>>, columns: usize) -> Self {
        let mut users = vec![Vec::new(); columns];
        for (index, row) in rows.iter().enumerate() {
            row.iter().for_each(|term| users[term.column()].push(index as u32));
        }
        let counts: Vec<usize> = users.iter().map(Vec::len).collect();
        Self { rows, users, entries: counts.iter().sum(), counts, merged: Vec::new() }
    }

    pub fn all(&self) -> &[Vec<T>] {
        &self.rows
    }

    /// The rows that have a term in that column.
    pub fn count(&self, column: usize) -> usize {
        self.counts[column]
    }

    /// The rows that have a term in that column, and some that once had.
    pub fn users(&self, column: usize) -> impl Iterator<Item = usize> {
        self.users[column].iter().map(|&user| user as usize)
    }

    /// The entries that a solution of that length must add, if it replaces the column.
    pub fn least_fill(&self, column: usize, length: usize) -> usize {
        let users = self.users(column).map(|user| &self.rows[user]);
        let current = users.filter(|row| row.binary_search_by_key(&column, T::column).is_ok());
        current.map(|row| length.saturating_sub(row.len())).sum()
    }

    pub fn entries(&self) -> usize {
        self.entries
    }

    /// Leaves that row empty.
    pub fn take(&mut self, index: usize) -> Vec<T> {
        let row = std::mem::take(&mut self.rows[index]);
        row.iter().for_each(|term| self.counts[term.column()] -= 1);
        self.entries -= row.len();
        row
    }

    /// Fills a row that was taken.
    pub fn put(&mut self, index: usize, row: Vec<T>) {
        for term in &row {
            self.users[term.column()].push(index as u32);
            self.counts[term.column()] += 1;
        }
        self.entries += row.len();
        self.rows[index] = row;
    }

    /// Replaces the column by its `solution` in every row, and reports each row that changed.
    pub fn substitute(&mut self, column: usize, solution: &[T], mut changed: impl FnMut(usize)) {
        self.counts[column] = 0;
        for user in std::mem::take(&mut self.users[column]) {
            let row = &mut self.rows[user as usize];
            let Ok(at) = row.binary_search_by_key(&column, T::column) else { continue };
            self.entries -= row.len();
            let factor = row.remove(at);
            self.merged.clear();
            let mut old = row.iter().peekable();
            for added in solution.iter().map(|term| term.times(&factor)) {
                let place = added.column();
                while let Some(earlier) = old.next_if(|term| term.column() < place) {
                    self.merged.push(*earlier);
                }
                if let Some(same) = old.next_if(|term| term.column() == place) {
                    let sum = same.plus(&added);
                    self.counts[place] -= usize::from(sum.is_none());
                    self.merged.extend(sum);
                } else if !added.is_negligible() {
                    self.users[place].push(user);
                    self.counts[place] += 1;
                    self.merged.push(added);
                }
            }
            self.merged.extend(old);
            // A swap would leave short rows with the memory of long ones.
            row.clone_from(&self.merged);
            self.entries += row.len();
            changed(user as usize);
        }
    }
}
