//! What a thread is working on, which its stack does not show: the receiver of a call that is being
//! dispatched, and the method that a compiler has in hand. Few profiles ask, so these tables are
//! read apart from [`Layout`](crate::Layout).

use tierone_unwind::{Memory, Registers};

use crate::layout::Tables;
use crate::objects::Header;
use crate::{Failure, MethodId, Offset, Vm};

/// The blobs that hold vtable and itable stubs.
const DISPATCH_BLOB: &[u8] = b"vtable chunks\0";

#[derive(Clone, Copy, Debug)]
pub struct Receivers(Header);

impl Receivers {
    /// `symbol` is as for [`Layout::read`](crate::Layout::read).
    pub fn read(
        vm: &Vm,
        memory: &impl Memory,
        symbol: impl Fn(&str) -> Option<u64>,
    ) -> Option<Self> {
        let tables = Tables::read(memory, symbol, "CompressedKlassPointers Universe").ok()?;
        Header::read(&vm.layout, memory, &tables).map(Self)
    }

    /// The receiver's internal class name, cut to fit `name`, if a dispatch stub was interrupted.
    pub fn class<'a>(
        self,
        vm: &Vm,
        memory: &impl Memory,
        registers: &Registers,
        name: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        let (layout, mut blob_name) = (&vm.layout, [0; DISPATCH_BLOB.len()]);
        let blob = vm.blob_at(memory, registers.pc).filter(|blob| !blob.is_method())?;
        memory.read(memory.u64(blob.address.plus(layout.blobs.name))?, &mut blob_name)?;
        let receiver = registers.get(layout.abi.receiver_register);
        let class = self.0.class_of(memory, receiver.filter(|_| blob_name == DISPATCH_BLOB)?)?;
        vm.class_name(memory, class, name)
    }
}

impl Vm {
    /// The internal name of the `Klass` at `class`, cut to fit `name`.
    pub fn class_name<'a>(
        &self,
        memory: &impl Memory,
        class: u64,
        name: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        let layout = &self.layout;
        let symbol = memory.u64(class.plus(layout.methods.class_name))?;
        let length = usize::from(memory.u16(symbol.plus(layout.methods.symbol_length))?);
        let length = length.min(name.len());
        let name = name.get_mut(..length)?;
        memory.read(symbol.plus(layout.methods.symbol_body), name)?;
        // JVMTI's spelling of a hidden class, which all other names have.
        if let Some(plus) = name.iter_mut().rfind(|byte| **byte == b'+') {
            *plus = b'.';
        }
        Some(name)
    }
}

/// The offsets from a compiler's thread to its method.
#[derive(Clone, Copy, Debug)]
pub struct CompileTasks {
    environment: u64,
    task: u64,
    method: u64,
}

impl CompileTasks {
    /// `symbol` is as for [`Layout::read`](crate::Layout::read).
    pub fn read(memory: &impl Memory, symbol: impl Fn(&str) -> Option<u64>) -> Option<Self> {
        let tables = Tables::read(memory, symbol, "CompilerThread ciEnv CompileTask").ok()?;
        Some(Self {
            environment: tables.offset("CompilerThread::_env").ok()?,
            task: tables.offset("ciEnv::_task").ok()?,
            method: tables.offset("CompileTask::_method").ok()?,
        })
    }

    /// What the `JavaThread` at `thread` is compiling, if it is a compiler's.
    pub fn method(self, vm: &Vm, memory: &impl Memory, thread: u64) -> Option<MethodId> {
        let stack = vm.thread_stack(memory, Some(thread).filter(|&it| it != 0)?)?;
        // A compiler's environment is a local variable. Other threads have no such field.
        let environment =
            memory.u64(thread.plus(self.environment)).filter(|it| stack.contains(it))?;
        let task = memory.u64(environment.plus(self.task)).filter(|&it| it != 0)?;
        vm.intern(memory, memory.u64(task.plus(self.method))?, Failure::BreakNative).ok()
    }
}
