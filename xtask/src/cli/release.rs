use std::path::PathBuf;

use anyhow::Result;

use board::narrow::Narrow;
use board::terminal;
use model::{Cpu, Mistake};
use pack::installer;
use ship::dist::Dist;
use ship::seal;
use ship::verify::Concern;

use super::common::{self, Pace};
use super::publish::{Sending, Signing};
use crate::plan::{Goal, Plan, Selection};
use crate::project::Project;
use crate::{address, nightly, pipeline};

#[derive(clap::Args)]
#[command(mut_group("sending", |group| group.requires("publish")))]
pub struct Flags {
    #[command(flatten)]
    narrow: Narrow,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    bundling: super::split::Bundling,
    /// Write here instead of dist/
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also check on this CPU, such as rva23-v256, in place of the sweep (repeatable)
    #[arg(long, value_name = "CPU", value_delimiter = ',')]
    cpu: Vec<Cpu>,
    /// Run checks again even if they passed on the same bytes
    #[arg(long)]
    recheck: bool,
    /// Make the commit's nightly, with its date and id in every version
    #[arg(long)]
    nightly: bool,
    /// Refuse to start unless this is the release's tag, as when a pushed tag began the run
    #[arg(long, value_name = "TAG")]
    tag: Option<String>,
    #[command(flatten)]
    signing: Signing,
    /// Then publish it, as `publish` does
    #[arg(long)]
    publish: bool,
    #[command(flatten)]
    sending: Sending,
}

pub fn run(flags: Flags) -> Result<()> {
    let live = common::config()?;
    let out = flags.out.unwrap_or_else(|| live.root.join(sys::files::RELEASE_FOLDER));
    let outputs = [Some(out.clone()), flags.bundling.dir(), flags.sending.dir()];
    let mut project = Project::open(&live, &Vec::from_iter(outputs.into_iter().flatten()))?;
    let config = &mut project.config;
    config.runners.choose(&flags.narrow.runner);
    let deferred = flags.bundling.defer_checks(config);
    if flags.nightly {
        nightly::stamp(config)?;
    }
    let config = &project.config;
    if let Some(tag) = flags.tag.filter(|tag| *tag != config.publish.tag) {
        let own = &config.publish.tag;
        return Err(Mistake(format!(
            "the tag is {tag}, and this source is {own}; change the version or the tag"
        ))
        .into());
    }
    let selection = Selection { cpus: flags.cpu, ..common::selection(&flags.narrow) };
    let plan = Plan::new(config, &selection, Goal::Seal)?;
    let signer = flags.signing.signer()?;
    let sending = flags.publish.then(|| flags.sending.options(Some(config), None)).transpose()?;
    if let Some(options) = &sending
        && ship::publish::look_ahead(&config.publish.tag, options)?
    {
        terminal::print(format!("{} is already published\n", config.publish.tag));
        return Ok(());
    }
    let of_job = address::repository_of_job().filter(|_| flags.bundling.for_github);
    let destination = sending.as_ref().and_then(|options| options.github.clone()).or(of_job);
    project.config.publish.url = address::find(config, destination);
    let config = &project.config;

    let names: Vec<String> = plan
        .cells
        .iter()
        .flat_map(|cell| config.products[&cell.product].file_names(cell.target))
        .chain([installer::FILE_NAME.to_owned()])
        .collect();
    let mut dist = Dist::open(&out, &names)?;
    dist.unseal()?;

    let mut made = pipeline::run(&project, &plan, flags.pace.manner(flags.recheck))?;
    flags.bundling.write(&mut made, deferred)?;
    seal::run(&mut dist, &made.manifest, &made.files, &project.store.digests, signer.as_ref())?;
    project.store.digests.save()?;
    if made.errors.is_empty() {
        eprintln!("Sealed {}", dist.dir().display());
    }
    let built = terminal::conclude(&made.manifest, &made.errors);
    match sending {
        Some(options) if built.is_ok() || options.allowed.contains(&Concern::Failed) => {
            let dir = dist.dir().to_owned();
            drop(dist);
            ship::publish::run(&dir, &options, super::publish::say)
        }
        _ => built,
    }
}
