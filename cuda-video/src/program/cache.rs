//! A small cache that forgets what was used least recently.

pub(crate) struct Cache<K, V, const CAPACITY: usize>(Vec<(K, V)>);

impl<K, V: Clone, const CAPACITY: usize> Cache<K, V, CAPACITY> {
    pub(crate) fn get(&mut self, is_wanted: impl Fn(&K) -> bool) -> Option<V> {
        let index = self.0.iter().rposition(|(key, _)| is_wanted(key))?;
        self.0[index..].rotate_left(1);
        self.0.last().map(|(_, value)| value.clone())
    }

    /// Adds an entry. Returns the evicted value, if any, for the caller to drop after releasing its lock.
    #[must_use]
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        let evicted = (self.0.len() == CAPACITY).then(|| self.0.remove(0).1);
        self.0.push((key, value));
        evicted
    }
}

impl<K, V, const CAPACITY: usize> Default for Cache<K, V, CAPACITY> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
