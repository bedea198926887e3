//! What an event's name says. Nothing is looked up here.

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use crate::counters::{self, Counter};

/// The functions whose total is a number of bytes, and the argument that holds it.
const SIZED: &[(&str, u8)] = &[
    ("malloc", 1),
    ("mmap", 2),
    ("munmap", 2),
    ("read", 3),
    ("write", 3),
    ("send", 3),
    ("recv", 3),
    ("sendto", 3),
    ("recvfrom", 3),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Counter(Counter),
    /// `UNIT/TERM,TERM/`.
    Pmu {
        unit: String,
        terms: String,
    },
    /// `argument` counts from 1, and is what a call adds to the total.
    Breakpoint {
        place: Place,
        length: Option<u64>,
        access: Access,
        argument: Option<u8>,
    },
    Tracepoint {
        group: String,
        name: String,
    },
    TracepointId(u64),
    Kprobe {
        function: String,
        offset: u64,
        on_return: bool,
    },
    Uprobe {
        site: Site,
        on_return: bool,
    },
}

/// An address in the process: that of the symbol, if there is one, plus the offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub symbol: Option<String>,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Site {
    File { path: PathBuf, offset: u64 },
    Memory(Place),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
    Execute,
}

/// What a name should have been.
type Expected = &'static str;

impl Event {
    pub const CPU_CLOCK: Self = Self::Counter(counters::CPU_CLOCK);

    /// A name that is nothing else is taken for a function's.
    pub fn parse(name: &str) -> Result<Self, String> {
        Self::read(name).map_err(|expected| format!("Invalid event '{name}': {expected}"))
    }

    fn read(name: &str) -> Result<Self, Expected> {
        if name.is_empty() || name.contains('\0') {
            return Err("`list` shows the events");
        }
        if let Some(counter) = Counter::parse(name) {
            return Ok(Self::Counter(counter));
        }
        if let Some((unit, terms)) = name.strip_suffix('/').and_then(|it| it.split_once('/')) {
            let is_sound = is_word(unit) && !terms.is_empty() && !terms.contains('/');
            return (is_sound.then(|| Self::Pmu { unit: unit.into(), terms: terms.into() }))
                .ok_or("a PMU's event reads like cpu/event=0xd2,umask=4/");
        }
        match name.split_once(':').filter(|(_, rest)| !rest.starts_with(':')) {
            None => breakpoint(name, Access::Execute),
            Some(("mem", rest)) => breakpoint(rest, Access::ReadWrite),
            Some(("trace", id)) => {
                number(id).map(Self::TracepointId).ok_or("trace: takes a tracepoint's number")
            }
            Some((kind @ ("kprobe" | "kretprobe"), rest)) => match place(rest)? {
                Place { symbol: Some(function), offset } => {
                    Ok(Self::Kprobe { function, offset, on_return: kind == "kretprobe" })
                }
                _ => Err("a kernel probe takes a function's name"),
            },
            Some((kind @ ("uprobe" | "uretprobe"), rest)) => {
                Ok(Self::Uprobe { site: site(rest)?, on_return: kind == "uretprobe" })
            }
            Some((group, name)) if is_word(group) && is_word(name) => {
                Ok(Self::Tracepoint { group: group.into(), name: name.into() })
            }
            Some(_) => Err("a tracepoint reads like syscalls:sys_enter_openat"),
        }
    }

    /// The place in the process that it watches.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Breakpoint { place, .. } | Self::Uprobe { site: Site::Memory(place), .. } => {
                Some(place)
            }
            _ => None,
        }
    }

    pub fn default_period(&self) -> u64 {
        match self {
            Self::Counter(counter) => counter.default_period,
            Self::Pmu { .. } => 1000,
            _ => 1,
        }
    }

    pub fn is_clock(&self) -> bool {
        matches!(*self, Self::Counter(counters::CPU_CLOCK | counters::TASK_CLOCK))
    }

    pub fn is_context_switch(&self) -> bool {
        matches!(*self, Self::Counter(counters::CONTEXT_SWITCHES))
    }

    /// Whether it is a point that a thread passes, and not a count of what the thread uses.
    pub fn is_point(&self) -> bool {
        !matches!(self, Self::Counter(_) | Self::Pmu { .. })
    }

    /// Whether it only ever happens in the kernel.
    pub fn needs_kernel(&self) -> bool {
        matches!(self, Self::Tracepoint { .. } | Self::TracepointId(_) | Self::Kprobe { .. })
            || self.is_context_switch()
            || self.place().is_some_and(|it| it.symbol.is_none() && is_kernel_address(it.offset))
    }

    /// Whether it is an instruction of the process's own.
    pub fn is_user_code(&self) -> bool {
        matches!(self, Self::Uprobe { .. } | Self::Breakpoint { access: Access::Execute, .. })
            && !self.needs_kernel()
    }
}

pub(crate) fn is_kernel_address(address: u64) -> bool {
    address >> 63 != 0
}

/// `PLACE[/LENGTH][:ACCESS][{ARGUMENT}]`.
fn breakpoint(text: &str, default: Access) -> Result<Event, Expected> {
    let (text, argument) = match text.strip_suffix('}').and_then(|it| it.rsplit_once('{')) {
        Some((text, digit @ ("1" | "2" | "3" | "4"))) => (text, digit.parse().ok()),
        Some(_) => return Err("only the arguments {1} to {4} can be added up"),
        None => (text, None),
    };
    let (text, access) = match text.rsplit_once(':').filter(|(text, _)| !text.ends_with(':')) {
        None => (text, default),
        Some((text, "r")) => (text, Access::Read),
        Some((text, "w")) => (text, Access::Write),
        Some((text, "rw" | "wr")) => (text, Access::ReadWrite),
        Some((text, "x")) => (text, Access::Execute),
        Some(_) => return Err("the access is r, w, rw or x"),
    };
    let (text, length) = split_number(text, '/')?;
    if length.is_some_and(|length| !(1..=8).contains(&length)) {
        return Err("a breakpoint is 1 to 8 bytes long");
    }
    let place = place(text)?;
    if argument.is_some() && access != Access::Execute {
        return Err("only a function has arguments: add :x");
    }
    let sized = SIZED.iter().find(|it| it.0 == text && access == Access::Execute).map(|it| it.1);
    Ok(Event::Breakpoint { place, length, access, argument: argument.or(sized) })
}

/// `SYMBOL[+OFFSET]` or `ADDRESS[+OFFSET]`.
fn place(text: &str) -> Result<Place, Expected> {
    let (base, offset) = split_number(text, '+')?;
    let offset = offset.unwrap_or(0);
    match base.chars().next() {
        None => Err("it names no function or address"),
        Some('0'..='9') => {
            let address = number(base).and_then(|it| it.checked_add(offset));
            Ok(Place { symbol: None, offset: address.ok_or(NUMBERS)? })
        }
        Some(_) => Ok(Place { symbol: Some(base.into()), offset }),
    }
}

fn site(text: &str) -> Result<Site, Expected> {
    if !text.starts_with('/') {
        return place(text).map(Site::Memory);
    }
    match split_number(text, '+')? {
        (path, Some(offset)) => Ok(Site::File { path: path.into(), offset }),
        _ => Err("a file needs the offset of an instruction, as in uprobe:/lib/libc.so.6+0x98920"),
    }
}

const NUMBERS: Expected = "a number is decimal, or hexadecimal after 0x, and fits 64 bits";

/// `operator+` and `libstdc++.so` keep their signs, as no digit follows.
fn split_number(text: &str, sign: char) -> Result<(&str, Option<u64>), Expected> {
    match text.rsplit_once(sign).filter(|it| it.1.starts_with(|it: char| it.is_ascii_digit())) {
        Some((text, digits)) => Ok((text, Some(number(digits).ok_or(NUMBERS)?))),
        None => Ok((text, None)),
    }
}

pub(crate) fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Whether it is fit to be one part of a path in sysfs or tracefs.
pub(crate) fn is_word(text: &str) -> bool {
    let is_fit = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    !text.is_empty() && !text.starts_with('.') && text.chars().all(is_fit)
}
