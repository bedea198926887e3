//! The request that a thread was serving.

/// The ids of W3C's trace context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TraceIds {
    /// The upper half first.
    pub trace: [u64; 2],
    pub span: u64,
}

impl TraceIds {
    pub const NONE: Self = Self { trace: [0; 2], span: 0 };

    /// 0 for none.
    pub fn trace_id(self) -> u128 {
        u128::from(self.trace[0]) << 64 | u128::from(self.trace[1])
    }
}
