//! The endpoints, with the habits of the real ones that a client has to survive.

use serde_json::{Value, json};

use super::{Asset, REPO, Release, State, TOKEN};
use crate::support::http::{Reply, Request};

pub fn api(state: &mut State, request: &Request) -> Reply {
    let path = request.url.path();
    if let Some(place) = path.strip_prefix(&format!("/{REPO}/releases/download/")) {
        let published = state.releases.iter().filter(|it| !it.draft);
        let mut assets = published.flat_map(|it| {
            it.assets.iter().filter(move |asset| place == format!("{}/{}", it.tag, asset.name))
        });
        return assets.next().map_or_else(not_found, |asset| to_storage(state, asset.id));
    }
    if !matches!(request.header("authorization").split_once(' '), Some(("Bearer" | "token", TOKEN)))
    {
        return error(401, "Bad credentials");
    }
    if state.read_only && request.method != "GET" {
        return error(403, "Resource not accessible by integration");
    }
    let route = path.strip_prefix(&format!("/repos/{REPO}/")).unwrap_or_default();
    let parts: Vec<&str> = route.split('/').collect();
    let index =
        parts.get(1).and_then(|id| state.releases.iter().position(|it| it.id.to_string() == *id));
    match (request.method.as_str(), parts.as_slice(), index) {
        ("GET", ["releases"], _) => {
            page(state, request, state.releases.iter().rev().map(|it| state.show(it)).collect())
        }
        ("POST", ["releases"], _) => {
            let id = state.next_id();
            save(
                state,
                Release { id, draft: true, commit: "main".to_owned(), ..Release::default() },
                &request.json(),
                201,
            )
        }
        ("GET", ["releases", "tags", tag], _) => {
            let found = state.releases.iter().find(|it| it.tag == *tag && !it.draft);
            found.map_or_else(not_found, |it| Reply::json(200, state.show(it)))
        }
        ("GET", ["releases", "assets", id], _) => to_storage(state, id.parse().unwrap_or(0)),
        ("DELETE", ["releases", "assets", id], _) => delete_asset(state, id.parse().unwrap_or(0)),
        ("GET", ["releases", _], Some(index)) => {
            Reply::json(200, state.show(&state.releases[index]))
        }
        ("PATCH", ["releases", _], Some(index)) => {
            save(state, state.releases[index].clone(), &request.json(), 200)
        }
        ("DELETE", ["releases", _], Some(index)) => {
            state.releases.remove(index);
            Reply::bytes(204, "")
        }
        ("GET", ["releases", _, "assets"], Some(index)) => {
            let release = &state.releases[index];
            page(
                state,
                request,
                release.assets.iter().map(|it| state.show_asset(release, it)).collect(),
            )
        }
        ("POST", ["releases", _, "assets"], Some(index))
            if request.url.as_str().starts_with(&format!("{}/", state.hosts.uploads)) =>
        {
            upload(state, index, request)
        }
        ("GET", ["git", "ref", "tags", tag], _) if state.annotated.contains(*tag) => {
            Reply::json(200, json!({ "object": { "type": "tag", "sha": tag } }))
        }
        ("GET", ["git", "ref", "tags", tag] | ["git", "tags", tag], _) => {
            let commit = state.tags.get(*tag);
            commit.map_or_else(not_found, |commit| {
                Reply::json(200, json!({ "object": { "type": "commit", "sha": commit } }))
            })
        }
        ("DELETE", ["git", "refs", "tags", tag], _) => delete_tag(state, tag),
        ("POST", ["actions", "runners", "generate-jitconfig"], _) => {
            register_runner(state, &request.json())
        }
        ("DELETE", ["actions", "runners", id], _) => {
            let removed = state.runners.remove(&id.parse().unwrap_or(0));
            removed.map_or_else(not_found, |_| Reply::bytes(204, ""))
        }
        _ => not_found(),
    }
}

pub fn storage(state: &mut State, request: Request) -> Reply {
    state.shown_to_storage.push(request.header("authorization").to_owned());
    let mut assets = state.releases.iter().flat_map(|it| &it.assets);
    let asset = assets.find(|it| request.url.path() == format!("/{}", it.id));
    asset.map_or_else(not_found, |it| Reply::bytes(200, it.content.clone()))
}

/// The configuration is opaque to a client. This one holds the runner's id and labels.
fn register_runner(state: &mut State, asked: &Value) -> Reply {
    let labels = asked["labels"].as_array().into_iter().flatten();
    let labels: Vec<&str> = labels.filter_map(Value::as_str).collect();
    let name = asked["name"].as_str().unwrap_or_default().to_owned();
    if name.is_empty() || labels.is_empty() || !asked["runner_group_id"].is_u64() {
        return error(422, "Invalid request");
    }
    if state.runners.values().any(|taken| *taken == name) {
        return error(409, "A runner with this name already exists");
    }
    let id = state.next_id();
    state.runners.insert(id, name);
    let config = format!("{id}:{}", labels.join(","));
    Reply::json(201, json!({ "runner": { "id": id }, "encoded_jit_config": config }))
}

fn to_storage(state: &State, id: u64) -> Reply {
    Reply::bytes(302, "").header("location", format!("{}/{id}?signature=1", state.hosts.storage))
}

/// Creates or changes a release.
fn save(state: &mut State, mut release: Release, change: &Value, status: u16) -> Reply {
    let text = |key: &str| change[key].as_str().map(str::to_owned);
    let was_draft = release.draft;
    if release.immutable && (change.get("tag_name").is_some() || change.get("draft").is_some()) {
        return invalid("tag_name", "immutable");
    }
    if was_draft {
        release.tag = text("tag_name").unwrap_or(format!("untagged-{}", release.id));
    }
    release.commit = text("target_commitish").unwrap_or(release.commit);
    // A job's token may not name such a commit, even for a tag that exists, or in an earlier request.
    if state.other_workflows.contains(&release.commit) {
        return match status {
            201 => error(403, "Resource not accessible by integration"),
            _ => not_found(),
        };
    }
    release.body = text("body").unwrap_or(release.body);
    release.draft = change["draft"].as_bool().unwrap_or(status == 200 && was_draft);
    release.prerelease = change["prerelease"].as_bool().unwrap_or(release.prerelease);
    if release.body.chars().count() > 125_000 {
        return invalid("body", "too_long");
    }
    if was_draft && !release.draft {
        if state.spent_tags.contains(&release.tag)
            || state.releases.iter().any(|it| it.tag == release.tag && !it.draft)
        {
            return invalid("tag_name", "already_exists");
        }
        state.tags.entry(release.tag.clone()).or_insert(release.commit.clone());
        release.immutable = state.immutable;
        state.spent_tags.extend(release.immutable.then(|| release.tag.clone()));
        if !release.prerelease && change["make_latest"] != "false" {
            state.latest = Some(release.tag.clone());
        }
    }
    let reply = Reply::json(status, state.show(&release));
    state.releases.retain(|it| it.id != release.id);
    state.releases.push(release);
    state.releases.sort_by_key(|it| it.id);
    reply
}

fn upload(state: &mut State, index: usize, request: &Request) -> Reply {
    let name = request.query("name").unwrap_or_default().replace(['~', ' '], ".");
    let asset =
        Asset { id: state.next_id(), name, state: "uploaded", content: request.body.clone() };
    let release = &state.releases[index];
    if request.header("content-type").is_empty() || request.header("content-length").is_empty() {
        return error(400, "Bad Content-Type or Content-Length");
    }
    if release.immutable {
        return error(422, "Cannot upload assets to an immutable release");
    }
    if release.assets.iter().any(|it| it.name == asset.name) {
        return invalid("name", "already_exists");
    }
    let reply = Reply::json(201, state.show_asset(release, &asset));
    state.releases[index].assets.push(asset);
    reply
}

fn delete_asset(state: &mut State, id: u64) -> Reply {
    match state.releases.iter_mut().find(|it| it.assets.iter().any(|asset| asset.id == id)) {
        None => not_found(),
        Some(release) if release.immutable => {
            error(422, "Cannot delete assets of an immutable release")
        }
        Some(release) => {
            release.assets.retain(|asset| asset.id != id);
            Reply::bytes(204, "")
        }
    }
}

fn delete_tag(state: &mut State, tag: &str) -> Reply {
    match state.releases.iter_mut().find(|it| it.tag == tag && !it.draft) {
        Some(release) if release.immutable => {
            return error(422, "Cannot delete the tag of an immutable release");
        }
        Some(release) => release.draft = true,
        None => {}
    }
    state
        .tags
        .remove(tag)
        .map_or_else(|| error(422, "Reference does not exist"), |_| Reply::bytes(204, ""))
}

fn page(state: &State, request: &Request, items: Vec<Value>) -> Reply {
    let number =
        |name, default| request.query(name).and_then(|it| it.parse().ok()).unwrap_or(default);
    let (page, size): (usize, usize) =
        (number("page", 1), number("per_page", 30).min(state.page_size.unwrap_or(100)));
    let reply = Reply::json(200, json!(items.chunks(size).nth(page - 1).unwrap_or_default()));
    if page * size >= items.len() {
        return reply;
    }
    let next =
        format!("{}{}?per_page={size}&page={}", state.hosts.api, request.url.path(), page + 1);
    reply.header("link", format!("<{next}>; rel=\"next\""))
}

fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({ "message": message }))
}

fn not_found() -> Reply {
    error(404, "Not Found")
}

fn invalid(field: &str, code: &str) -> Reply {
    Reply::json(
        422,
        json!({ "message": "Validation Failed", "errors": [{ "field": field, "code": code }] }),
    )
}
