//! The results of recent operations. A result may be forgotten, but is never mistaken for another.

pub(crate) type Key = [u32; 3];

const FIRST_BITS: u32 = 10;
const NO_KEY: Key = [0; 3];

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([(Key, u32); 2]);

pub(crate) struct Cache {
    buckets: Vec<Bucket>,
    shift: u32,
    added: usize,
}

impl Default for Cache {
    fn default() -> Cache {
        Cache { buckets: vec![Bucket::default(); 1 << FIRST_BITS], shift: 64 - FIRST_BITS, added: 0 }
    }
}

impl Cache {
    #[inline]
    fn position(&self, [a, b, c]: Key) -> usize {
        let mixed = (u64::from(a) << 32 | u64::from(b)) ^ u64::from(c).wrapping_mul(0xC2B2_AE3D_27D4_EB4F);
        ((mixed ^ mixed >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        self.buckets[self.position(key)].0.iter().find(|(own, _)| *own == key).map(|(_, result)| *result)
    }

    #[inline]
    pub fn put(&mut self, key: Key, result: u32) {
        let position = self.position(key);
        let Bucket(entries) = &mut self.buckets[position];
        *entries = [(key, result), entries[0]];
        self.added += 1;
    }

    pub fn bytes(&self) -> usize {
        self.buckets.len() * size_of::<Bucket>()
    }

    /// Forgetting one result can cost as much as all those below it, so the cache grows with the work.
    pub fn is_crowded(&self) -> bool {
        self.added > 2 * self.buckets.len()
    }

    /// The older of each bucket first.
    pub fn entries(&self) -> impl Iterator<Item = (Key, u32)> {
        self.buckets.iter().flat_map(|bucket| bucket.0.into_iter().rev()).filter(|(key, _)| *key != NO_KEY)
    }

    /// Forgets all but these.
    pub fn refill(&mut self, entries: Vec<(Key, u32)>) {
        self.buckets.fill(Bucket::default());
        self.added = 0;
        entries.into_iter().for_each(|(key, result)| self.put(key, result));
    }

    pub fn grow(&mut self) {
        let buckets = vec![Bucket::default(); 2 * self.buckets.len()];
        let old = std::mem::replace(self, Cache { buckets, shift: self.shift - 1, added: 0 });
        old.entries().for_each(|(key, result)| self.put(key, result));
    }
}
