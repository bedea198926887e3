//! The constant pool. It only grows, so every index in the class stays valid.

use std::collections::HashMap;

use crate::bytes::{Put, Reader};
use crate::error::{Error, Result};

const UTF8: u8 = 1;
const LONG: u8 = 5;
const DOUBLE: u8 = 6;
const CLASS: u8 = 7;
const METHOD: u8 = 10;
const NAME_AND_TYPE: u8 = 12;

#[derive(Clone)]
pub(crate) struct Pool<'a> {
    /// Each with its tag. Index 0, and that after a long or a double, are empty.
    entries: Vec<&'a [u8]>,
    /// Made when the first constant is asked for, as most classes are only looked at.
    indexes: HashMap<Vec<u8>, u16>,
    added: Vec<u8>,
    count: u16,
}

impl<'a> Pool<'a> {
    pub fn empty() -> Self {
        Self { entries: vec![&[]], indexes: HashMap::new(), added: Vec::new(), count: 1 }
    }

    pub fn read(input: &mut Reader<'a>) -> Result<Self> {
        let mut pool = Self { count: input.u16()?, ..Self::empty() };
        while pool.entries.len() < pool.count.into() {
            let start = *input;
            let tag = input.u8()?;
            let length = match tag {
                UTF8 => input.u16()?.into(),
                CLASS | 8 | 16 | 19 | 20 => 2,
                15 => 3,
                3 | 4 | 9..=12 | 17 | 18 => 4,
                LONG | DOUBLE => 8,
                _ => return Err(Error::Malformed),
            };
            input.take(length)?;
            pool.entries.push(input.since(start));
            if length == 8 && tag != UTF8 {
                pool.entries.push(&[]);
            }
        }
        (pool.entries.len() == pool.count.into()).then_some(pool).ok_or(Error::Malformed)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.u16s(&[self.count]);
        self.entries.iter().for_each(|entry| out.extend(*entry));
        out.extend(&self.added);
    }

    fn entry(&self, index: u16) -> Result<(u8, Reader<'a>)> {
        let entry = self.entries.get(usize::from(index)).and_then(|it| it.split_first());
        entry.map(|(tag, rest)| (*tag, Reader(rest))).ok_or(Error::Malformed)
    }

    pub fn text_at(&self, index: u16) -> Result<&'a [u8]> {
        match self.entry(index)? {
            (UTF8, Reader([_, _, text @ ..])) => Ok(text),
            _ => Err(Error::Malformed),
        }
    }

    pub fn class_at(&self, index: u16) -> Result<&'a [u8]> {
        self.text_at(self.entry(index)?.1.u16()?)
    }

    pub fn method_name_at(&self, index: u16) -> Result<&'a [u8]> {
        let mut method = self.entry(index)?.1;
        method.u16()?;
        self.text_at(self.entry(method.u16()?)?.1.u16()?)
    }

    pub fn text(&mut self, text: &[u8]) -> Result<u16> {
        self.intern(UTF8, &[&(text.len() as u16).to_be_bytes(), text].concat())
    }

    pub fn long(&mut self, value: i64) -> Result<u16> {
        self.intern(LONG, &value.to_be_bytes())
    }

    pub fn class(&mut self, name: &[u8]) -> Result<u16> {
        let name = self.text(name)?;
        self.intern(CLASS, &name.to_be_bytes())
    }

    pub fn method(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<u16> {
        let texts = [self.text(name)?, self.text(descriptor)?].map(u16::to_be_bytes);
        let parts = [self.class(class)?, self.intern(NAME_AND_TYPE, texts.as_flattened())?];
        self.intern(METHOD, parts.map(u16::to_be_bytes).as_flattened())
    }

    fn intern(&mut self, tag: u8, body: &[u8]) -> Result<u16> {
        if self.indexes.is_empty() {
            self.indexes = self.entries.iter().map(|it| it.to_vec()).zip(0..u16::MAX).collect();
        }
        let entry = [&[tag], body].concat();
        if let Some(&index) = self.indexes.get(&entry) {
            return Ok(index);
        }
        let index = self.count;
        self.count = index.checked_add(if tag == LONG { 2 } else { 1 }).ok_or(Error::PoolFull)?;
        self.added.extend(&entry);
        self.indexes.insert(entry, index);
        Ok(index)
    }
}
