//! Checks the keys that name CPUs, and makes a product's further builds for its `profiles`.

use std::collections::BTreeMap;

use anyhow::Result;

use model::{Arch, Cpu, Mistake, Source, Spanned};
use pack::format;

use super::product::Product;

pub type Baselines = BTreeMap<Arch, Cpu>;

pub fn baselines(
    source: &Source,
    raw: &BTreeMap<Arch, Spanned<Cpu>>,
) -> Result<Baselines, Mistake> {
    let baseline = |(&arch, cpu): (&Arch, &Spanned<Cpu>)| {
        let (span, cpu) = (cpu.span(), *cpu.get_ref());
        if Cpu::baselines(arch).any(|it| it == cpu) {
            return Ok((arch, cpu));
        }
        let what = if cpu.row().arch == arch {
            "only runs checks".to_owned()
        } else {
            format!("is no {arch} CPU")
        };
        Err(source
            .mistake(span, format!("`{cpu}` {what}; choose from {}", listed(Cpu::baselines(arch)))))
    };
    raw.iter().map(baseline).collect()
}

/// The `cpus` of a check or a suite.
pub fn named(
    source: &Source,
    raw: &[Spanned<Cpu>],
    baselines: &Baselines,
) -> Result<Vec<Cpu>, Mistake> {
    let named = |cpu: &Spanned<Cpu>| {
        let (span, cpu) = (cpu.span(), *cpu.get_ref());
        let baseline = baseline_for(cpu, baselines);
        if cpu.serves(baseline) {
            return Ok(cpu);
        }
        let able = listed(Cpu::all().filter(|it| it.serves(baseline)));
        Err(source.mistake(
            span,
            format!("`{cpu}` is below the product's baseline, {baseline}; choose from {able}"),
        ))
    };
    raw.iter().map(named).collect()
}

/// Each of `profiles` must be newer than the baseline, on an architecture that the product is built for.
pub fn check_profile(
    source: &Source,
    profile: &Spanned<Cpu>,
    product: &Product,
) -> Result<(), Mistake> {
    let cpu = *profile.get_ref();
    let (arch, baseline) = (cpu.row().arch, baseline_for(cpu, &product.baselines));
    let problem = if product.targets.iter().all(|target| target.arch != arch) {
        format!("`{cpu}` is for {arch}, which this product is not built for")
    } else if baseline.newer().next().is_none() {
        format!("there is no profile above the baseline, {baseline}; remove this")
    } else if baseline.newer().all(|it| it != cpu) {
        format!(
            "`{cpu}` is no profile above the baseline, {baseline}; choose from {}",
            listed(baseline.newer())
        )
    } else {
        return Ok(());
    };
    Err(source.mistake(profile.span(), problem))
}

/// Turns a second reading of a product into its build for `cpu`. Packages and images have no way to
/// say that they need one, so it has only tarballs.
pub fn for_profile(mut product: Product, cpu: Cpu) -> Product {
    let arch = cpu.row().arch;
    product.targets.retain(|target| target.arch == arch);
    product.settings.retain(|target, _| target.arch == arch);
    product.settings.values_mut().for_each(|settings| settings.aim_at(cpu));
    product.baselines.insert(arch, cpu);
    let key = format!("{}-{cpu}", product.key);
    Product { key, profile: Some(cpu), formats: format::always(), image: None, ..product }
}

fn baseline_for(cpu: Cpu, baselines: &Baselines) -> Cpu {
    let arch = cpu.row().arch;
    baselines.get(&arch).copied().unwrap_or(Cpu::oldest(arch))
}

fn listed(cpus: impl Iterator<Item = Cpu>) -> String {
    Vec::from_iter(cpus.map(|it| it.row().id)).join(", ")
}
