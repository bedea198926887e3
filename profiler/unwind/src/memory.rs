//! Reads from an address space that may hold anything.

/// An address space: this process behind guarded loads, another process, or a recording.
///
/// Any address may be asked for, aligned or not. `None` means that it cannot be read. Only
/// [`read`](Memory::read) is required; override the others where a single load is faster.
pub trait Memory {
    /// Fills all of `into` from `address`.
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()>;

    /// Starts to bring `address` into the CPU's caches. It may be any address.
    #[inline(always)]
    fn prefetch(&self, _address: u64) {}

    #[inline]
    fn u64(&self, address: u64) -> Option<u64> {
        array(self, address).map(u64::from_le_bytes)
    }

    #[inline]
    fn u32(&self, address: u64) -> Option<u32> {
        array(self, address).map(u32::from_le_bytes)
    }

    #[inline]
    fn u16(&self, address: u64) -> Option<u16> {
        array(self, address).map(u16::from_le_bytes)
    }

    #[inline]
    fn u8(&self, address: u64) -> Option<u8> {
        array(self, address).map(u8::from_le_bytes)
    }
}

#[inline]
fn array<const N: usize>(memory: &(impl Memory + ?Sized), address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    memory.read(address, &mut bytes)?;
    Some(bytes)
}

/// A copy of the bytes at `start`. A slice of regions is a [`Memory`] too.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl Memory for Region<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        into.copy_from_slice(self.bytes.get(offset..)?.get(..into.len())?);
        Some(())
    }
}

impl Memory for &[Region<'_>] {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.iter().find_map(|region| region.read(address, into))
    }
}
