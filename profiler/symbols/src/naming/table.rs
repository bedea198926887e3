//! The functions of one module, by address.

use std::ops::Range;

use object::{LittleEndian as LE, elf};

use crate::elf::{RawSymbol, Source, SymbolTable, string_at};

#[derive(Clone, Copy)]
struct Function {
    start: u64,
    /// 0 if unknown. The function then reaches to the next.
    size: u32,
    name: u32,
    is_local: bool,
}

#[derive(Default)]
pub(super) struct Builder {
    functions: Vec<Function>,
    strings: Vec<u8>,
}

impl Builder {
    pub fn add(&mut self, start: u64, size: u32, name: &[u8]) {
        let Ok(offset) = u32::try_from(self.strings.len()) else {
            return;
        };
        self.strings.extend_from_slice(name);
        self.strings.push(0);
        self.functions.push(Function { start, size, name: offset, is_local: false });
    }

    /// Starts over with the symbols that name `code`. `None` if there are none.
    pub fn add_symbols(
        &mut self,
        source: &(impl Source + ?Sized),
        table: &SymbolTable,
        code: &Range<u64>,
    ) -> Option<()> {
        let mut strings = source.bytes(table.strings.clone())?;
        strings.push(0);
        let mut functions = Vec::new();
        source.each_record(table.symbols.clone(), |symbol: &RawSymbol| {
            let start = symbol.st_value.get(LE);
            if code.contains(&start) && names_code(symbol, &strings) {
                functions.push(Function {
                    start,
                    size: u32::try_from(symbol.st_size.get(LE)).unwrap_or(0),
                    name: symbol.st_name.get(LE),
                    is_local: symbol.st_bind() == elf::STB_LOCAL,
                });
            }
        })?;
        (!functions.is_empty()).then(|| *self = Builder { functions, strings })
    }

    pub fn finish(mut self) -> Table {
        self.functions.sort_unstable_by_key(|it| it.start);
        Table(self)
    }
}

fn names_code(symbol: &RawSymbol, strings: &[u8]) -> bool {
    let first_letter = strings.get(symbol.st_name.get(LE) as usize).copied().unwrap_or(0);
    let is_function = match symbol.st_type() {
        elf::STT_FUNC | elf::STT_GNU_IFUNC => true,
        // Assembly has untyped functions. `$x` and `.L1` are marks for disassemblers and linkers.
        elf::STT_NOTYPE => !matches!(first_letter, b'$' | b'.'),
        _ => false,
    };
    is_function && first_letter != 0 && !symbol.st_shndx.get(LE).is_special()
}

pub(super) struct Table(Builder);

impl Table {
    fn name(&self, function: &Function) -> &[u8] {
        string_at(&self.0.strings, function.name)
    }

    /// The lowest address from which [`name_at`](Self::name_at) is plainly the same up to `address`.
    pub fn start_of_run(&self, address: u64) -> u64 {
        let before = self.up_to(address);
        let Some(last) = before.last() else { return address };
        let mut aliases = before.iter().rev().take_while(|it| it.start == last.start);
        if aliases.all(|it| address - it.start < it.size.into()) { last.start } else { address }
    }

    fn up_to(&self, address: u64) -> &[Function] {
        let functions = &self.0.functions;
        &functions[..functions.partition_point(|it| it.start <= address)]
    }

    pub fn name_at(&self, address: u64) -> Option<&[u8]> {
        // How far back to look for a function with labels inside it.
        const MAX_LABELS: usize = 32;
        let before = self.up_to(address);
        let covers = |it: &Function| address - it.start < it.size.into();
        let nearest = before.last()?.start;
        let enclosing = before.iter().rev().take(MAX_LABELS).find(|it| covers(it));
        let start = enclosing.map_or(nearest, |it| it.start);
        let aliases = before.iter().rev().skip_while(|it| it.start != start);
        let aliases = aliases.take_while(|it| it.start == start);
        if enclosing.is_none() && aliases.clone().any(|it| it.size != 0) {
            return None;
        }
        // Of `__GI___libc_malloc`, `__libc_malloc` and `malloc`, people know the last.
        let ranked = aliases.map(|function| {
            let name = self.name(function);
            let underscores = name.iter().take_while(|&&letter| letter == b'_').count();
            let is_old_version = name.contains(&b'@') && !name.windows(2).any(|it| it == b"@@");
            let is_hidden = function.is_local || is_old_version;
            (!covers(function), underscores, is_hidden, name.len(), name)
        });
        ranked.min().map(|(.., name)| name)
    }

    pub fn address_of(&self, name: &[u8]) -> Option<u64> {
        let function = self.0.functions.iter().find(|it| self.name(it) == name)?;
        Some(function.start)
    }
}
