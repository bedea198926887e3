//! A chunk's constants. Only the stacks that selected events use are kept.

use std::mem::take;

use super::input::{Input, Result};
use super::schema::{SLOTS, Schema, Type, Values};
use super::{Chunk, Query};
use crate::jfr::{FRAME_TYPES, KERNEL_DESCRIPTOR, NATIVE_DESCRIPTOR};
use crate::{Frame, FrameKind, Map, Method, Methods, Set, Thread};

/// A frame as the chunk has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RawFrame {
    method: u64,
    frame_type: u64,
    line: u32,
    bci: u32,
}

impl std::hash::Hash for RawFrame {
    /// One word, as this is hashed for every frame of the recording.
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let rest = self.frame_type << 56 ^ u64::from(self.line) << 28 ^ u64::from(self.bci);
        state.write_u128(u128::from(self.method) << 64 | u128::from(rest));
    }
}

#[derive(Default)]
pub(super) struct Pools {
    /// Indexes into `frames`, leaf first. It starts with the keys that are wanted.
    pub stacks: Map<u64, Box<[u32]>>,
    pub frames: Set<RawFrame>,
    pub states: Map<u64, String>,
    pub threads: Map<u64, Thread>,
    pub virtual_threads: Set<u64>,
    /// Only when a tag or a trace is looked for.
    pub strings: Map<u64, String>,
    symbols: Map<u64, String>,
    frame_types: Map<u64, String>,
    /// Each class's name symbol.
    classes: Map<u64, u64>,
    /// Each method's class, name, descriptor and modifiers.
    methods: Map<u64, [u64; 4]>,
}

impl Pools {
    pub fn read_all(
        &mut self,
        input: &mut Input,
        chunk: &Chunk,
        records: &[u64],
        schema: &Schema,
        query: &Query,
    ) -> Result<()> {
        records.iter().try_for_each(|&start| {
            input.record(start, chunk.end())?;
            self.read(input, schema, query)
        })
    }

    /// Reads the rest of a pool record.
    fn read(&mut self, input: &mut Input, schema: &Schema, query: &Query) -> Result<()> {
        let (_ticks, _duration, _to_previous) = (input.int()?, input.int()?, input.int()?);
        let _flags = input.byte()?;
        for _ in 0..input.count()? {
            let type_id = input.int()?;
            let Some(declared) = schema.types.get(&type_id) else {
                return Err(input.corrupt("a pool's type is not in the metadata"));
            };
            let mut entries = |fields: &[&str], store: &mut dyn FnMut(u64, &mut Values)| {
                let (plan, mut values) = (schema.plan(declared, fields), Values::default());
                (0..input.count()?).try_for_each(|_| {
                    let key = input.int()?;
                    schema.values(input, &plan, &mut values).map(|()| store(key, &mut values))
                })
            };
            let mut texts = |field, into: &mut Map<u64, String>| {
                entries(&[field], &mut |key, values| {
                    drop(into.insert(key, take(&mut values.texts[0])))
                })
            };
            match declared.name.as_str() {
                "jdk.types.Symbol" => texts("string", &mut self.symbols),
                "jdk.types.FrameType" => texts("description", &mut self.frame_types),
                "jdk.types.ThreadState" => texts("name", &mut self.states),
                "java.lang.Class" => entries(&["name"], &mut |key, values| {
                    self.classes.insert(key, values.ints[0]);
                }),
                "jdk.types.Method" => {
                    entries(&["type", "name", "descriptor", "modifiers"], &mut |key, values| {
                        let [class, name, descriptor, modifiers, ..] = values.ints;
                        self.methods.insert(key, [class, name, descriptor, modifiers]);
                    })
                }
                "java.lang.Thread" => entries(
                    &["javaName", "osName", "osThreadId", "javaThreadId", "virtual"],
                    &mut |key, values| {
                        self.threads.insert(key, thread(values));
                        self.virtual_threads.extend((values.ints[4] != 0).then_some(key));
                    },
                ),
                "java.lang.String" if query.tag.is_some() || query.trace_id.is_some() => {
                    (0..input.count()?).try_for_each(|_| {
                        self.strings.insert(input.int()?, input.string()?);
                        Ok(())
                    })
                }
                "jdk.types.StackTrace" => self.read_stacks(input, schema, declared, query),
                _ => (0..input.count()?)
                    .try_for_each(|_| input.int().and_then(|_| schema.skip(input, type_id))),
            }?;
        }
        input.check_inside_record()
    }

    fn read_stacks(
        &mut self,
        input: &mut Input,
        schema: &Schema,
        stack: &Type,
        query: &Query,
    ) -> Result<()> {
        let Some(frame) = schema.type_of_field(stack, "frames") else {
            return Err(input.corrupt("stack traces have no frames"));
        };
        let stack_plan = schema.plan(stack, &["frames"]);
        // Frames are most of a recording's bytes, and every writer gives them the same four numbers.
        let frame_plan = schema.plan(frame, &["method", "type", "lineNumber", "bytecodeIndex"]);
        let Some(fields) = frame_plan.integers::<4>() else {
            return Err(input.corrupt("frames have an unknown layout"));
        };
        // The JDK writes -1 where it does not know.
        let position = |wanted, value: u64| {
            if wanted { (value as i32).max(0) as u32 } else { 0 }
        };
        let (mut stack_values, mut values) = (Values::default(), [0; SLOTS + 1]);
        let mut frames = Vec::new();
        for _ in 0..input.count()? {
            let slot = self.stacks.get_mut(&input.int()?);
            frames.clear();
            schema.values_and_array(input, &stack_plan, &mut stack_values, |input| {
                for field in fields {
                    values[field] = input.int()?;
                }
                if slot.is_some() {
                    let [method, frame_type, line, bci, ..] = values;
                    let (line, bci) = (position(query.lines, line), position(query.bci, bci));
                    let frame = RawFrame { method, frame_type, line, bci };
                    let known = self.frames.get_index_of(&frame);
                    frames.push(known.unwrap_or_else(|| self.frames.insert_full(frame).0) as u32);
                }
                Ok(())
            })?;
            if let Some(slot) = slot {
                *slot = frames.as_slice().into();
            }
        }
        Ok(())
    }

    fn symbol(&self, key: u64) -> &str {
        self.symbols.get(&key).map_or("", String::as_str)
    }

    pub fn class(&self, key: u64) -> Option<&str> {
        self.classes.get(&key).map(|&name| self.symbol(name))
    }

    pub fn thread(&self, key: u64) -> Thread {
        let unnamed = || Thread { tid: key, ..Thread::default() };
        self.threads.get(&key).cloned().unwrap_or_else(unnamed)
    }

    pub fn frame(&self, raw: &RawFrame, methods: &mut Methods) -> Frame {
        let description = self.frame_types.get(&raw.frame_type).map(String::as_str);
        let kind = FRAME_TYPES.iter().position(|&name| Some(name) == description);
        Frame {
            method: methods.intern(self.method(raw.method)),
            kind: kind.map_or(FrameKind::Native, |index| FrameKind::ALL[index]),
            line: raw.line,
            bci: raw.bci,
        }
    }

    /// The JDK names a traced method apart from its stack, which ends in the caller.
    pub fn traced(&self, key: u64, methods: &mut Methods) -> Option<Frame> {
        let method = self.methods.contains_key(&key).then(|| self.method(key))?;
        Some(Frame::new(methods.intern(method), FrameKind::Compiled))
    }

    fn method(&self, key: u64) -> Method {
        let Some(&[class, name, descriptor, modifiers]) = self.methods.get(&key) else {
            return Method::native("", "[unknown]");
        };
        let (class, name) = (self.class(class).unwrap_or_default(), self.symbol(name));
        match self.symbol(descriptor) {
            NATIVE_DESCRIPTOR | KERNEL_DESCRIPTOR => Method::native(class, name),
            descriptor => Method::Java {
                class: class.into(),
                name: name.into(),
                descriptor: descriptor.into(),
                modifiers: modifiers as u32,
            },
        }
    }
}

/// A virtual thread has no id in the system, and a native one no name in Java.
fn thread(values: &mut Values) -> Thread {
    let [_, _, os_id, java_id, ..] = values.ints;
    let [java_name, os_name, ..] = &mut values.texts;
    let mut name = take(if java_name.is_empty() { os_name } else { java_name });
    // Profilers write this for a thread whose name they did not learn.
    if name == format!("[tid={os_id}]") {
        name.clear();
    }
    let tid = if os_id == 0 { java_id } else { os_id };
    Thread { tid, name, java_id }
}
