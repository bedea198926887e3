//! What the end of a job means.

use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use model::manifest::{CheckRecord, Outcome};
use sys::process;

use crate::job::{Breakdown, Finished, Job};

/// A test program exits with this status when it cannot run, and its last line says why.
pub(crate) const SKIP_STATUS: i32 = 77;

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// The command and the end of the log, for a failure.
    #[serde(skip)]
    pub details: Option<String>,
    /// Absent if the job did not end by itself.
    #[serde(skip)]
    pub status: Option<ExitStatus>,
}

/// A check's result on one runner.
pub struct Checked {
    pub record: CheckRecord,
    /// The command and the end of the log, for a check that failed.
    pub details: Option<String>,
    /// What became of a runner, if that is why the check was skipped.
    pub breakdown: Option<Breakdown>,
}

impl Verdict {
    pub const PASSED: Verdict =
        Verdict { outcome: Outcome::Passed, reason: None, details: None, status: None };

    pub fn skipped(reason: String) -> Verdict {
        Verdict { outcome: Outcome::Skipped, reason: Some(reason), ..Verdict::PASSED }
    }

    pub fn failed(reason: String, details: String) -> Verdict {
        Verdict {
            outcome: Outcome::Failed,
            reason: Some(reason),
            details: Some(details),
            status: None,
        }
    }

    pub fn of(job: &Job, finished: Finished) -> Verdict {
        let failed = |reason| {
            let (dir, excerpt) = (job.tarball.display(), process::log_excerpt(&job.log));
            Verdict::failed(
                reason,
                format!("  command: {}\n  in: {dir}\n{excerpt}", finished.command),
            )
        };
        let verdict = match (finished.status, job.expect) {
            (None, _) => failed(format!("timed out after {} s", job.time_limit.as_secs())),
            (Some(status), _) if status.code() == Some(SKIP_STATUS) && job.may_skip => {
                let reason = process::last_lines(&job.log, 1).pop();
                Verdict::skipped(reason.unwrap_or("the test program gave no reason".to_owned()))
            }
            (Some(status), _) if !status.success() => failed(process::describe_status(status)),
            (_, Some(text)) if !finished.printed_expected => {
                failed(format!("did not print the expected `{text}`"))
            }
            _ => Verdict::PASSED,
        };
        Verdict { status: finished.status, ..verdict }
    }

    /// Why it failed, if it did.
    pub fn fault(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| self.outcome == Outcome::Failed)
    }

    /// Fills in a record that says the rest.
    pub fn enter(self, record: CheckRecord) -> Checked {
        let record = CheckRecord { outcome: self.outcome, reason: self.reason, ..record };
        Checked { details: self.details, ..record.into() }
    }
}

impl From<CheckRecord> for Checked {
    fn from(record: CheckRecord) -> Checked {
        Checked { record, details: None, breakdown: None }
    }
}
