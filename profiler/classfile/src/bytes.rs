//! Big-endian numbers and attributes.

use crate::error::{Error, Result};

pub(crate) const MAGIC: [u8; 4] = [0xca, 0xfe, 0xba, 0xbe];

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

#[derive(Clone, Copy)]
pub(crate) struct Attribute<'a> {
    pub name: u16,
    pub body: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(Error::Malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| Error::Malformed)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// Bytes that follow their 32-bit length.
    pub fn block(&mut self) -> Result<&'a [u8]> {
        let length = self.i32()? as u32;
        self.take(length as usize)
    }

    /// Items that follow their 16-bit count.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u16()?).map(|_| item(self)).collect()
    }

    pub fn attributes(&mut self) -> Result<Vec<Attribute<'a>>> {
        self.list(|input| Ok(Attribute { name: input.u16()?, body: input.block()? }))
    }

    /// What has been read since this reader was `earlier`.
    pub fn since(&self, earlier: Self) -> &'a [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }
}

pub(crate) trait Put {
    fn u16s(&mut self, numbers: &[u16]);
    fn block(&mut self, bytes: &[u8]);

    fn attribute(&mut self, name: u16, body: &[u8]) {
        self.u16s(&[name]);
        self.block(body);
    }
}

impl Put for Vec<u8> {
    fn u16s(&mut self, numbers: &[u16]) {
        self.extend(numbers.iter().flat_map(|it| it.to_be_bytes()));
    }

    fn block(&mut self, bytes: &[u8]) {
        self.extend((bytes.len() as u32).to_be_bytes());
        self.extend(bytes);
    }
}
