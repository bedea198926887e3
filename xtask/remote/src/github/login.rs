//! GitHub's token, which no image registry but GitHub's own may see.

use anyhow::Result;

use model::oci::Location;
use model::{GithubServer, Mistake};
use sys::env;

/// The user and the token of an Actions job, if `registry` is GitHub's.
pub fn job_login(registry: &Location) -> Option<(String, String)> {
    let user = env::text("GITHUB_ACTOR")?.to_owned();
    belongs_to(&env::github_server(), registry).then_some((user, token()?))
}

/// Refuses GitHub's token as the password of anybody else's registry.
pub fn keep_token_from(registry: &Location) -> Result<(), Mistake> {
    let password = env::text("TIERONE_REGISTRY_PASSWORD").unwrap_or_default();
    if token().is_some_and(|token| token == password.trim())
        && !belongs_to(&env::github_server(), registry)
    {
        return Err(Mistake(format!(
            "TIERONE_REGISTRY_PASSWORD holds GitHub's token, and {} is not GitHub's registry; set it and TIERONE_REGISTRY_USER to that registry's own login",
            registry.host
        )));
    }
    Ok(())
}

fn belongs_to(server: &GithubServer, registry: &Location) -> bool {
    registry.host == server.registry_host()
}

pub fn token() -> Option<String> {
    ["GITHUB_TOKEN", "GH_TOKEN"].into_iter().find_map(env::text).map(|it| it.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_host_is_its_registry() {
        let (public, company) =
            (GithubServer::public(), GithubServer::at(Some("https://Git.example/")));
        let has = |server, registry: &str| belongs_to(server, &registry.parse().unwrap());
        let host = public.registry_host();
        for ours in ["HOST", "HOST/acme", " https://HOST/acme/"] {
            assert!(has(&public, &ours.replace("HOST", &host)));
            assert!(has(&public, &ours.replace("HOST", &host.to_uppercase())));
        }
        for other in ["HOST.example/a", "xHOST/a", "x.HOST", "HOST:5000", "a.example/HOST"] {
            assert!(!has(&public, &other.replace("HOST", &host)), "{other}");
        }
        assert!(has(&company, "containers.git.example/acme") && !has(&company, &host));
    }
}
