use std::fmt;

/// Why a class or one of its methods cannot be rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// Also for a feature of a format that is newer than this crate.
    Malformed,
    TooLarge,
    PoolFull,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Malformed => "its class file is damaged, or of a format that is not known",
            Self::TooLarge => "it is too large to take a probe",
            Self::PoolFull => "its class has no room for more constants",
        })
    }
}

impl std::error::Error for Error {}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn narrow(number: usize) -> Result<u16> {
    u16::try_from(number).map_err(|_| Error::TooLarge)
}
