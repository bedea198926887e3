//! The compiler, which is the user's to install.

use crate::shelf::{Installed, Shelf, Status};

pub fn status(shelf: &Shelf) -> Status {
    match shelf.rust() {
        Ok(rust) => {
            let version =
                format!("{} ({})", rust.release, rust.commit.get(..9).unwrap_or(&rust.commit));
            Status::Ready(Installed { path: rust.sysroot.clone(), version })
        }
        Err(cause) => {
            Status::Missing { cause: cause.to_string(), remedy: "rustup default stable".to_owned() }
        }
    }
}
