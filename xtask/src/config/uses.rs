//! Checks `uses`, and adds what each used product uses and needs.

use std::collections::BTreeMap;

use model::{Mistake, Source, Target, Text, suggest};

use super::product::Product;

/// `named` has each product's entries, from all of its tables.
pub fn resolve(
    source: &Source,
    named: &BTreeMap<String, Vec<Text>>,
    products: &mut BTreeMap<String, Product>,
) -> Result<(), Mistake> {
    let mut resolved = Vec::new();
    if let Some(entry) = named.values().flatten().find(|it| !products.contains_key(it.get_ref())) {
        let (name, hint) = (entry.get_ref(), suggest(entry.get_ref(), products.keys()));
        return Err(source.mistake(entry.span(), format!("unknown product `{name}`; {hint}")));
    }
    for (key, entries) in named {
        for &target in &products[key].targets {
            for entry in entries
                .iter()
                .filter(|it| products[key].settings(target).uses.contains(it.get_ref()))
            {
                let all = closure(products, entry.get_ref(), target);
                let lacking = all.iter().find(|it| !products[*it].targets.contains(&target));
                let problem = match lacking {
                    Some(name) => format!(
                        "`{name}` is not built for {target}; build it there, or `exclude` that target here"
                    ),
                    None if all.contains(key) => format!(
                        "`{key}` would have to be built before itself; take it out of one `uses`"
                    ),
                    None => {
                        let packages = Vec::from_iter(
                            all.iter()
                                .flat_map(|it| products[it].settings(target).packages.clone()),
                        );
                        resolved.push((key, target, all, packages));
                        continue;
                    }
                };
                return Err(source.mistake(entry.span(), problem));
            }
        }
    }
    for (key, target, all, packages) in resolved {
        if let Some(settings) = products.get_mut(key).and_then(|it| it.settings.get_mut(&target)) {
            add_new(&mut settings.uses, all);
            add_new(&mut settings.packages, packages);
        }
    }
    Ok(())
}

/// `first`, and all that it uses.
fn closure(products: &BTreeMap<String, Product>, first: &str, target: Target) -> Vec<String> {
    let (mut all, mut next) = (vec![first.to_owned()], 0);
    while let Some(name) = all.get(next) {
        let used = products[name].settings.get(&target).map(|it| it.uses.clone());
        add_new(&mut all, used.unwrap_or_default());
        next += 1;
    }
    all
}

fn add_new(list: &mut Vec<String>, more: Vec<String>) {
    for name in more {
        if !list.contains(&name) {
            list.push(name);
        }
    }
}
