//! Hands the registered tests to libtest-mimic.

use std::process::ExitCode;
use std::{env, panic, thread};

use clap::Parser;
use libtest_mimic::{Arguments, Completion, Trial};

use crate::SKIPS;

pub struct Test {
    /// With the crate's name in front.
    pub path: &'static str,
    pub body: fn(),
}

inventory::collect!(Test);

impl Test {
    fn name(&self) -> &'static str {
        self.path.split_once("::").map_or(self.path, |(_, name)| name)
    }

    /// A thread of its own gives a panic the test's name, and keeps its skips from the next test.
    fn complete(&'static self) -> Completion {
        let thread = thread::Builder::new().name(self.name().to_owned()).spawn(|| {
            SKIPS.set(Some(Vec::new()));
            (self.body)();
            SKIPS.take().unwrap_or_default()
        });
        match thread.expect("cannot start a thread").join() {
            Ok(skips) if skips.is_empty() => Completion::Completed,
            Ok(skips) => Completion::ignored_with(skips.join("; ")),
            Err(failure) => panic::resume_unwind(failure),
        }
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    arguments: Arguments,
    /// Further filters, of which a test must match one
    more_filters: Vec<String>,
}

/// Runs the tests that the command line selects.
pub fn run() -> ExitCode {
    let tests = inventory::iter::<Test>.into_iter();
    let mut trials =
        Vec::from_iter(tests.map(|it| Trial::ignorable_test(it.name(), || Ok(it.complete()))));
    // The compiler drops the functions that have its own #[test], without a word.
    assert!(
        !trials.is_empty(),
        "there are no tests; add `#[macro_use] extern crate tierone_harness`"
    );
    trials.sort_by(|a, b| a.name().cmp(b.name()));

    let Flags { mut arguments, more_filters } = Flags::parse();
    arguments.test_threads =
        arguments.test_threads.or_else(|| env::var("RUST_TEST_THREADS").ok()?.parse().ok());
    // libtest-mimic takes one filter, but any number of names to leave out.
    let filters = [arguments.filter.take()].into_iter().chain(more_filters.into_iter().map(Some));
    let choices = Vec::from_iter(filters.map(|filter| Arguments { filter, ..arguments.clone() }));
    let left_out =
        trials.iter().filter(|&trial| choices.iter().all(|it| it.is_filtered_out(trial)));
    arguments.skip = left_out.map(|trial| trial.name().to_owned()).collect();
    arguments.exact = true;
    libtest_mimic::run(&arguments, trials).exit_code()
}
