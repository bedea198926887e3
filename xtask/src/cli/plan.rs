use anyhow::Result;
use serde_json::{Value, json};

use board::narrow::Narrow;
use board::terminal;
use sys::text;
use tools::Tools;

use super::common;
use crate::config::Config;
use crate::plan::{Goal, Plan, Planned, Step};
use crate::workflows::jobs::Machines;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    narrow: Narrow,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the GitHub Actions matrix of the jobs that check bundles
    #[arg(long, conflicts_with = "json")]
    github: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let config = common::narrowed(&flags.narrow)?;
    let plan = Plan::new(&config, &common::selection(&flags.narrow), Goal::Seal)?;
    config.require_servable(&Tools::new(&config.root)?, &plan.cells)?;
    if flags.github {
        let jobs = Machines::from_environment()?.jobs(&config, &plan);
        terminal::print(format!("{}\n", json!({ "include": jobs })));
    } else if flags.json {
        let steps: Vec<Value> =
            plan.steps.iter().map(|planned| as_json(&config, &plan, planned)).collect();
        terminal::print(format!("{:#}\n", json!({ "schema": 1, "steps": steps })));
    } else {
        let row = |planned: &Planned| {
            vec![
                planned.step.to_string(),
                outputs(&config, &planned.step).into_iter().next().unwrap_or_default(),
            ]
        };
        terminal::print(text::table(&plan.steps.iter().map(row).collect::<Vec<_>>()));
    }
    Ok(())
}

fn as_json(config: &Config, plan: &Plan, planned: &Planned) -> Value {
    let step = &planned.step;
    let needed = planned.after.iter().map(|&index| &plan.steps[index].step);
    let (tools, others): (Vec<_>, Vec<_>) = needed.partition(|it| matches!(it, Step::Provision(_)));
    json!({
        "id": step.id(),
        "stage": step.stage(),
        "product": step.cell().map(|cell| &cell.product),
        "target": step.cell().map(|cell| cell.target),
        "name": step.name(),
        "after": Vec::from_iter(others.into_iter().map(Step::id)),
        "tools": Vec::from_iter(tools.into_iter().map(Step::id)),
        "outputs": outputs(config, step),
    })
}

/// The files that a step adds to the release.
fn outputs(config: &Config, step: &Step) -> Vec<String> {
    let Step::Package(cell) = step else {
        return Vec::new();
    };
    config.products[&cell.product].file_names(cell.target)
}
