//! JFR's integers, strings and records, appended to memory.

#[derive(Debug, Default)]
pub(super) struct Buffer(pub Vec<u8>);

impl Buffer {
    /// LEB128, except that a ninth byte carries eight bits.
    pub fn int(&mut self, mut value: u64) {
        for _ in 0..8 {
            if value < 0x80 {
                break;
            }
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn ints(&mut self, values: &[u64]) {
        values.iter().for_each(|&value| self.int(value));
    }

    pub fn string(&mut self, text: Option<&str>) {
        match text {
            None => self.0.push(0),
            Some(text) => {
                self.ints(&[3, text.len() as u64]);
                self.0.extend(text.as_bytes());
            }
        }
    }

    pub fn strings(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| self.string(Some(text)));
    }

    pub fn floats(&mut self, values: &[f32]) {
        self.0.extend(values.iter().flat_map(|value| value.to_be_bytes()));
    }

    /// Appends a record, whose size counts its own bytes.
    pub fn record(&mut self, type_id: u64, fields: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        self.0.push(0);
        self.int(type_id);
        fields(self);
        let size = self.0.len() - start;
        if size < 0x80 {
            self.0[start] = size as u8;
        } else {
            let padded = |i| ((size + 4) >> (7 * i)) as u8 & 0x7f | if i < 4 { 0x80 } else { 0 };
            self.0.splice(start..=start, (0..5).map(padded));
        }
    }
}
