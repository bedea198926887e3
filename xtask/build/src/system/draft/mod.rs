//! Pieces of the first `matrix.toml` that `init` writes.

mod branches;
mod guess;
mod needs;
mod text;
mod version;

pub use self::branches::{Branches, holds, names_another_system};
pub use self::guess::{Draft, Guess, Rank, Request};
pub use self::needs::Needs;
pub use self::text::{
    arguments, files, is_c, is_own_folder, key, list, pattern, project, smoke_check, string,
    switches_documents, switches_tests, texts,
};
pub use self::version::name_of_folder;
