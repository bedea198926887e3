//! A chunk's metadata, and reading values as it describes them. Fields are found by name, since
//! their order and number differ between writers and versions.

use super::input::{Input, Result};
use crate::Map;

/// For metadata elements, and for values inside values.
const MAX_NESTING: usize = 16;
/// The most fields that a [`Plan`] picks out.
pub(super) const SLOTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Int,
    /// This many bytes as they are.
    Fixed(u8),
    Text,
    /// The fields of the type with this id, in place.
    Fields(u64),
}

#[derive(Clone, Debug)]
struct Field {
    name: String,
    type_id: u64,
    pooled: bool,
    array: bool,
}

#[derive(Debug, Default)]
pub(super) struct Type {
    pub name: String,
    fields: Vec<Field>,
    /// How to pass over a value of this type.
    whole: Plan,
}

#[derive(Debug, Default)]
pub(super) struct Schema {
    pub types: Map<u64, Type>,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    encoding: Encoding,
    array: bool,
    /// `SLOTS` for a field that is not wanted.
    slot: usize,
}

/// How to read a type and keep some of its fields.
#[derive(Debug, Default)]
pub(super) struct Plan(Vec<Step>);

impl Plan {
    /// The slot of each field, if the type is `N` plain integers.
    pub fn integers<const N: usize>(&self) -> Option<[usize; N]> {
        let steps: &[Step; N] = self.0.as_slice().try_into().ok()?;
        let is_plain = |step: &Step| step.encoding == Encoding::Int && !step.array;
        steps.iter().all(is_plain).then(|| steps.map(|step| step.slot))
    }
}

/// The kept fields, in the order that they were asked for. Absent ones stay zero or empty.
#[derive(Debug, Default)]
pub(super) struct Values {
    pub ints: [u64; SLOTS + 1],
    pub texts: [String; SLOTS + 1],
}

impl Schema {
    /// Reads the rest of a metadata record.
    pub fn read(input: &mut Input) -> Result<Self> {
        let (_ticks, _duration, _id) = (input.int()?, input.int()?, input.int()?);
        let strings = (0..input.count()?).map(|_| input.string());
        let strings = strings.collect::<Result<Vec<_>>>()?;
        let mut schema = Self::default();
        schema.element(input, &strings, None, 0)?;
        input.check_inside_record()?;
        for index in 0..schema.types.len() {
            schema.types[index].whole = schema.plan(&schema.types[index], &[]);
        }
        Ok(schema)
    }

    fn element(
        &mut self,
        input: &mut Input,
        strings: &[String],
        class: Option<u64>,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(input.corrupt("the metadata is nested too deeply"));
        }
        let text = |input: &mut Input| match strings.get(input.int()? as usize) {
            Some(text) => Ok(text.as_str()),
            None => Err(input.corrupt("the metadata refers to a missing string")),
        };
        let kind = text(input)?;
        let attributes = (0..input.count()?).map(|_| Ok((text(input)?, text(input)?)));
        let attributes = attributes.collect::<Result<Vec<_>>>()?;
        let get = |key| attributes.iter().find(|pair| pair.0 == key).map_or("", |pair| pair.1);
        let id = |key| get(key).parse().map_err(|_| input.corrupt("a type has no id"));
        // Each use of a name is a copy, so a long one must not be able to multiply.
        let name = || get("name").chars().take(256).collect();

        let mut declared = None;
        match (kind, class.and_then(|id| self.types.get_mut(&id))) {
            ("class", _) => {
                declared = Some(id("id")?);
                let name = name();
                self.types.insert(id("id")?, Type { name, ..Type::default() });
            }
            ("field", Some(class)) => class.fields.push(Field {
                name: name(),
                type_id: id("class")?,
                pooled: get("constantPool") == "true",
                array: get("dimension") == "1",
            }),
            _ => {}
        }
        (0..input.count()?).try_for_each(|_| self.element(input, strings, declared, depth + 1))
    }

    fn encoding(&self, type_id: u64) -> Encoding {
        match self.types.get(&type_id).map(|found| found.name.as_str()) {
            Some("long" | "int" | "short" | "char") => Encoding::Int,
            Some("boolean" | "byte") => Encoding::Fixed(1),
            Some("float") => Encoding::Fixed(4),
            Some("double") => Encoding::Fixed(8),
            Some("java.lang.String") => Encoding::Text,
            _ => Encoding::Fields(type_id),
        }
    }

    /// Each of `wanted` lists, split by `|`, the names that its slot's field may have.
    pub fn plan(&self, of: &Type, wanted: &[&str]) -> Plan {
        let step = |field: &Field| Step {
            encoding: if field.pooled { Encoding::Int } else { self.encoding(field.type_id) },
            array: field.array,
            slot: (wanted.iter())
                .position(|names| names.split('|').any(|name| name == field.name))
                .unwrap_or(SLOTS),
        };
        Plan(of.fields.iter().map(step).collect())
    }

    /// The type of the elements of `of`'s field `name`.
    pub fn type_of_field(&self, of: &Type, name: &str) -> Option<&Type> {
        let field = of.fields.iter().find(|field| field.name == name)?;
        self.types.get(&field.type_id)
    }

    #[inline(always)]
    pub fn values(&self, input: &mut Input, plan: &Plan, values: &mut Values) -> Result<()> {
        self.values_and_array(input, plan, values, |input| {
            Err(input.corrupt("a field that should hold one value is an array"))
        })
    }

    /// Calls `element` to read each element of a wanted field that is an array.
    #[inline(always)]
    pub fn values_and_array(
        &self,
        input: &mut Input,
        plan: &Plan,
        values: &mut Values,
        mut element: impl FnMut(&mut Input) -> Result<()>,
    ) -> Result<()> {
        for step in &plan.0 {
            match (step.encoding, step.array) {
                (Encoding::Int, false) => values.ints[step.slot] = input.int()?,
                (Encoding::Fixed(1), false) => values.ints[step.slot] = input.byte()?.into(),
                (Encoding::Text, false) => values.texts[step.slot] = input.string()?,
                (_, true) if step.slot < SLOTS => {
                    (0..input.count()?).try_for_each(|_| element(input))?;
                }
                _ => self.skip_step(input, step, 0)?,
            }
        }
        input.check_inside_record()
    }

    pub fn skip(&self, input: &mut Input, type_id: u64) -> Result<()> {
        self.skip_encoded(input, self.encoding(type_id), 0)
    }

    fn skip_step(&self, input: &mut Input, step: &Step, depth: usize) -> Result<()> {
        let count = if step.array { input.count()? } else { 1 };
        (0..count).try_for_each(|_| self.skip_encoded(input, step.encoding, depth))
    }

    fn skip_encoded(&self, input: &mut Input, encoding: Encoding, depth: usize) -> Result<()> {
        match encoding {
            Encoding::Int => input.int().map(drop),
            Encoding::Fixed(size) => (0..size).try_for_each(|_| input.byte().map(drop)),
            Encoding::Text => input.string().map(drop),
            // Every value must take a byte, or a small file could ask for endless work.
            Encoding::Fields(id) => match self.types.get(&id) {
                Some(found) if !found.fields.is_empty() && depth < MAX_NESTING => {
                    (found.whole.0.iter())
                        .try_for_each(|step| self.skip_step(input, step, depth + 1))?;
                    input.check_inside_record()
                }
                _ => Err(input.corrupt("a value's type is unknown, empty or nested too deeply")),
            },
        }
    }
}
