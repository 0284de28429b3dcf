//! A small cache that forgets what was used least recently.

/// The entries, with the most recently used last. They are boxed, so that large ones are cheap to reorder.
pub(crate) struct Cache<K, V, const CAPACITY: usize>(Vec<Box<(K, V)>>);

impl<K, V, const CAPACITY: usize> Cache<K, V, CAPACITY> {
    pub(crate) fn get(&mut self, is_wanted: impl Fn(&K) -> bool) -> Option<&V> {
        let index = self.0.iter().rposition(|entry| is_wanted(&entry.0))?;
        self.0[index..].rotate_left(1);
        self.0.last().map(|entry| &entry.1)
    }

    /// Adds an entry, with no allocation once the cache is full. Returns the evicted entry, if any, for the caller to
    /// drop after releasing its lock.
    #[must_use]
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<(K, V)> {
        if self.0.len() < CAPACITY {
            self.0.push(Box::new((key, value)));
            return None;
        }
        self.0.rotate_left(1);
        self.0.last_mut().map(|oldest| std::mem::replace(&mut **oldest, (key, value)))
    }
}

impl<K, V, const CAPACITY: usize> Default for Cache<K, V, CAPACITY> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
