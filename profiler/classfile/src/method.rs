use std::fmt;

use crate::bytes::{Attribute, Put, Reader};
use crate::error::Result;
use crate::pool::Pool;

pub(crate) const STATIC: u16 = 0x8;

/// The annotation's name has changed over the years.
const INTRINSIC_SUFFIX: &[u8] = b"IntrinsicCandidate;";

/// A method of a class. Its texts are the class file's, in modified UTF-8.
pub struct Method<'a> {
    /// Such as `java/util/HashMap`.
    pub class: &'a [u8],
    pub name: &'a [u8],
    /// Such as `(I)V`.
    pub descriptor: &'a [u8],
    /// Whether the JVM may run code of its own in place of the method's.
    pub is_intrinsic: bool,
    pub(crate) is_static: bool,
    header: &'a [u8],
    attributes: Vec<Attribute<'a>>,
    /// Which attribute it is. A native or abstract method has none.
    code: Option<usize>,
}

impl<'a> Method<'a> {
    pub(crate) fn read(input: &mut Reader<'a>, pool: &Pool<'a>, class: &'a [u8]) -> Result<Self> {
        let start = *input;
        let (access, name, descriptor) = (input.u16()?, input.u16()?, input.u16()?);
        let (header, attributes) = (input.since(start), input.attributes()?);
        let find = |name: &[u8]| attributes.iter().position(|it| pool.text_at(it.name) == Ok(name));
        let annotations = find(b"RuntimeVisibleAnnotations").map(|index| attributes[index].body);
        Ok(Self {
            class,
            name: pool.text_at(name)?,
            descriptor: pool.text_at(descriptor)?,
            is_intrinsic: annotations.is_some_and(|it| marks_intrinsic(it, pool) == Ok(true)),
            is_static: access & STATIC != 0,
            header,
            code: find(b"Code"),
            attributes,
        })
    }

    pub(crate) fn code(&self) -> Option<&'a [u8]> {
        self.code.map(|index| self.attributes[index].body)
    }

    /// Whether `this` is unfinished when the method begins.
    pub(crate) fn awaits_super(&self) -> bool {
        self.name == b"<init>" && !self.is_root_constructor()
    }

    pub(crate) fn is_root_constructor(&self) -> bool {
        self.name == b"<init>" && self.class == b"java/lang/Object"
    }

    pub(crate) fn write(&self, new_code: Option<&[u8]>, out: &mut Vec<u8>) {
        out.extend(self.header);
        out.u16s(&[self.attributes.len() as u16]);
        for (index, attribute) in self.attributes.iter().enumerate() {
            let body = new_code.filter(|_| Some(index) == self.code);
            out.attribute(attribute.name, body.unwrap_or(attribute.body));
        }
    }
}

/// Looks no further than the first annotation with values, which few intrinsics have.
fn marks_intrinsic(annotations: &[u8], pool: &Pool) -> Result<bool> {
    let mut input = Reader(annotations);
    for _ in 0..input.u16()? {
        let name = pool.text_at(input.u16()?)?;
        if name.ends_with(INTRINSIC_SUFFIX) {
            return Ok(true);
        } else if input.u16()? > 0 {
            break;
        }
    }
    Ok(false)
}

/// As a user would type it.
impl fmt::Display for Method<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [class, name, descriptor] =
            [self.class, self.name, self.descriptor].map(String::from_utf8_lossy);
        write!(formatter, "{}.{name}{descriptor}", class.replace('/', "."))
    }
}
