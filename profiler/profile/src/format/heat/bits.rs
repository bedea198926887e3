//! Numbers as bits, six to a character. None of `?` to `~` can end a script element.

#[derive(Default)]
pub(super) struct Bits {
    text: Vec<u8>,
    /// Its low `waiting` bits are not in `text` yet.
    word: u128,
    waiting: u32,
}

impl Bits {
    pub fn flag(&mut self, set: bool) {
        self.put(set.into(), 1);
    }

    /// An exponential Golomb code, which is shortest for values of up to `usual` bits.
    pub fn number(&mut self, value: u64, usual: u32) {
        let shifted = u128::from(value) + (1 << usual);
        let size = shifted.ilog2();
        self.put((1 << (size - usual)) - 1, size - usual);
        self.put(shifted - (1 << size), size + 1);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.put(0, 5);
        self.text
    }

    fn put(&mut self, bits: u128, size: u32) {
        self.word = self.word << size | bits;
        self.waiting += size;
        while self.waiting >= 6 {
            self.waiting -= 6;
            self.text.push(b'?' + (self.word >> self.waiting & 63) as u8);
        }
    }
}
