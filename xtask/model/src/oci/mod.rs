//! OCI images: their names, digests and documents.

mod digest;
mod document;
mod reference;

pub use self::digest::Digest;
pub use self::document::{
    Annotations, BASES_WITH_RISCV64, CONFIG, Descriptor, INDEX, ImageManifest, Index, LAYER,
    MANIFEST, Platform, Pulled, annotation,
};
pub use self::reference::{DEFAULT_HOST, Location, Reference};
