//! Finds which trait of a RISC-V vector CPU a failure depends on, by changing one at a time.

use anyhow::Result;

use model::Cpu;
use tools::world::Emulation;

const LENGTHS: [u32; 3] = [128, 256, 1024];
/// QEMU's options for what V leaves to each CPU, with what a failure under one means.
const CHOICES: [(&str, &str); 3] = [
    (
        "rvv_ta_all_1s",
        "It fails only with poisoned tails. Likely cause: it reads elements past `vl` after an \
         instruction with `ta`; use `tu`, or the `_tu` intrinsics, where they must stay",
    ),
    (
        "rvv_ma_all_1s",
        "It fails only with poisoned masked-off lanes. Likely cause: it reads them after an \
         instruction with `ma`; use `mu`, or the `_mu` intrinsics, where they must stay",
    ),
    (
        "rvv_vl_half_avl",
        "It fails only when `vsetvl` splits the last two strips evenly. Likely cause: it takes `vl` \
         to be the smaller of the request and the maximum; use what `vsetvl` returns",
    ),
];

/// `passes` runs what failed on `cpu` again. Returns nothing if the vectors are not to blame.
pub fn explain(
    cpu: Cpu,
    baseline: Cpu,
    passes: &dyn Fn(&Emulation) -> Result<bool>,
) -> Result<Option<String>> {
    let own = Emulation::of(cpu);
    if passes(&own)? {
        return Ok(Some("It passed on a second try, so it may be flaky".to_owned()));
    }
    let gentle =
        CHOICES.iter().fold(own.clone(), |it, (option, _)| it.with(&format!("{option}=off")));
    if own.model.contains(CHOICES[0].0) && passes(&gentle)? {
        for (option, meaning) in CHOICES {
            if !passes(&gentle.with(&format!("{option}=on")))? {
                return Ok(Some(meaning.to_owned()));
            }
        }
        return Ok(Some(
            "It fails only with poisoned lanes and evenly split strips together".to_owned(),
        ));
    }

    let (mut good, mut bad) = (Vec::new(), Vec::new());
    for bits in LENGTHS {
        let is_own = bits == cpu.row().vector_bits.unwrap_or(LENGTHS[0]);
        match !is_own && passes(&gentle.with(&format!("vlen={bits}")))? {
            true => good.push(bits.to_string()),
            false => bad.push(bits.to_string()),
        }
    }
    if !good.is_empty() {
        return Ok(Some(format!(
            "Passes at VLEN {}, fails at {}. Likely cause: it assumes a vector length; step by what \
             `vsetvl` returns, and size buffers by `vlenb`",
            good.join(" and "),
            bad.join(" and ")
        )));
    }
    let newest = baseline.newer().last().filter(|it| !cpu.serves(*it));
    if let Some(newest) = newest
        && passes(&Emulation::of(newest))?
    {
        return Ok(Some(format!(
            "It passes on {newest}. Likely cause: it takes V to imply a newer extension, such as Zvbb"
        )));
    }
    Ok((!baseline.has("v") && passes(&Emulation::of(baseline))?).then(|| {
        format!(
            "It passes on {baseline}, and fails at every vector length. Likely cause: the vector \
             code computes something else than the scalar code"
        )
    }))
}
