//! Chooses how the target's programs get to their launcher.

use std::path::Path;

use model::Mistake;
use sys::process::detour::Route;
use sys::{env, process};

const VARIABLE: &str = "TIERONE_EXEC_ROUTE";

/// The route for another CPU's programs, or why there is none. A trial's files go below `dir`.
pub fn for_emulator(dir: &Path) -> Result<Result<Route, String>, Mistake> {
    Ok(first_open(&allowed()?, dir))
}

/// The same for programs of the host's CPU, which only a filter can tell from the host's own.
pub fn for_host(dir: &Path) -> Result<Result<Route, String>, Mistake> {
    Ok(first_open(if allowed()?.is_empty() { &[] } else { &[Route::Seccomp] }, dir))
}

fn allowed() -> Result<Vec<Route>, Mistake> {
    let wanted = env::text(VARIABLE).unwrap_or("auto").trim().to_lowercase();
    let routes = Route::ALL.into_iter().filter(|it| wanted == "auto" || wanted == it.to_string());
    let routes = Vec::from_iter(routes);
    if routes.is_empty() && wanted != "none" {
        return Err(Mistake(format!(
            "{VARIABLE} is `{wanted}`; choose from auto, binfmt, seccomp and none"
        )));
    }
    Ok(routes)
}

fn first_open(routes: &[Route], dir: &Path) -> Result<Route, String> {
    let mut causes = Vec::new();
    for &route in routes {
        match process::obstacle_to(route, dir) {
            Some(cause) => causes.push(format!("{route}: {cause}")),
            None => return Ok(route),
        }
    }
    causes.push(match env::text(VARIABLE) {
        Some(value) if routes.len() < Route::ALL.len() => format!("{VARIABLE} is `{value}`"),
        _ => "allow user namespaces, or seccomp and ptrace".to_owned(),
    });
    Err(causes.join("; "))
}
