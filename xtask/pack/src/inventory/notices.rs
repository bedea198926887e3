//! The licences of other people's code in a tarball, each text once.

use model::{Component, Identity, Libc};
use sys::text;

pub fn render(product: Identity, components: &[Component], libc: Libc) -> String {
    let mut rows = Vec::new();
    let mut texts: Vec<(&String, Vec<String>)> = Vec::new();
    for component in
        components.iter().filter(|it| !it.own && it.only_on.is_none_or(|only| only == libc))
    {
        let license = component.license.clone().unwrap_or("no licence declared".to_owned());
        let remark = if component.texts.is_empty() { "(it ships no licence text)" } else { "" };
        rows.push(vec![
            component.id(),
            license,
            component.repository.clone().unwrap_or_default(),
            remark.to_owned(),
        ]);
        for text in &component.texts {
            match texts.iter_mut().find(|(known, _)| *known == text) {
                Some((_, users)) if users.contains(&component.id()) => {}
                Some((_, users)) => users.push(component.id()),
                None => texts.push((text, vec![component.id()])),
            }
        }
    }
    let rule = "=".repeat(79);
    let texts: String = texts
        .iter()
        .map(|(text, users)| format!("\n{rule}\n{}\n{rule}\n\n{text}\n", users.join("\n")))
        .collect();
    format!(
        "{} holds code from these projects, under the licences below.\n\n{}{texts}",
        product.name,
        text::table(&rows)
    )
}
