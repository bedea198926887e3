//! A class file, taken apart only as far as its methods.

use crate::bytes::{MAGIC, Put, Reader};
use crate::code;
use crate::error::{Error, Result};
use crate::method::Method;
use crate::pool::Pool;
use crate::probe::{Probes, Receiver};

/// Java 6 brought the stack map frames.
const FIRST_VERSION_WITH_FRAMES: u16 = 50;

pub struct Class<'a> {
    name: &'a [u8],
    has_frames: bool,
    before_pool: &'a [u8],
    pool: Pool<'a>,
    before_methods: &'a [u8],
    methods: Vec<Method<'a>>,
    after_methods: &'a [u8],
}

pub struct Rewritten<'c> {
    /// `None` if no method has changed.
    pub bytes: Option<Vec<u8>>,
    /// The methods that should have had probes, and stay as they were.
    pub left_alone: Vec<(&'c Method<'c>, Error)>,
}

impl<'a> Class<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut input = Reader(bytes);
        if input.take(4)? != MAGIC {
            return Err(Error::Malformed);
        }
        let (_minor, major) = (input.u16()?, input.u16()?);
        let before_pool = input.since(Reader(bytes));
        let pool = Pool::read(&mut input)?;

        let after_pool = input;
        let (_access, this, _super) = (input.u16()?, input.u16()?, input.u16()?);
        let _interfaces = input.list(Reader::u16)?;
        let _fields = input.list(|input| input.take(6).and_then(|_| input.attributes()))?;
        let (name, before_methods) = (pool.class_at(this)?, input.since(after_pool));
        let methods = input.list(|input| Method::read(input, &pool, name))?;
        let has_frames = major >= FIRST_VERSION_WITH_FRAMES;
        Ok(Self {
            name,
            has_frames,
            before_pool,
            pool,
            before_methods,
            methods,
            after_methods: input.0,
        })
    }

    /// Such as `java/util/HashMap`.
    pub fn name(&self) -> &'a [u8] {
        self.name
    }

    /// `choose` is asked about each method that has code.
    pub fn rewrite(
        &self,
        receiver: Receiver,
        mut choose: impl FnMut(&Method) -> Probes,
    ) -> Rewritten<'_> {
        let (mut pool, mut methods) = (self.pool.clone(), Vec::new());
        let (mut has_changed, mut left_alone) = (false, Vec::new());
        for method in &self.methods {
            let chosen = method.code().map(|code| (code, choose(method)));
            let code =
                chosen.filter(|(_, probes)| !probes.is_empty()).and_then(|(code, probes)| {
                    code::rewrite(code, method, (probes, receiver), self.has_frames, &mut pool)
                        .map_err(|error| left_alone.push((method, error)))
                        .ok()
                });
            has_changed |= code.is_some();
            method.write(code.as_deref(), &mut methods);
        }
        let bytes = has_changed.then(|| {
            let mut out = self.before_pool.to_vec();
            pool.write(&mut out);
            out.extend(self.before_methods);
            out.u16s(&[self.methods.len() as u16]);
            out.extend(methods);
            out.extend(self.after_methods);
            out
        });
        Rewritten { bytes, left_alone }
    }
}
