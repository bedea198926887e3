//! Headless Chromium, driven through its debugging protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    /// The member that sends a call to the page.
    session: String,
    /// The page's CPU seconds when it was last at rest.
    rested: f64,
    _settings: tempfile::TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Result<Self> {
        let settings = tempfile::tempdir()?;
        let mut chromium = Command::new("sh");
        chromium.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]);
        chromium.args(["--headless", "--remote-debugging-pipe", "--window-size=1400,900"]);
        chromium.args(["--disable-gpu", "--no-first-run", "--disable-background-networking"]);
        chromium.args(["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]);
        // Chromium's sandbox refuses root.
        chromium.args((settings.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", settings.path().display()));
        let mut process = chromium.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(process.stdout.take().context("no pipe")?);
        let mut it =
            Self { process, replies, session: String::new(), rested: 0.0, _settings: settings };

        let url = format!(r#""url":"file://{}""#, page.display());
        let target = it.call("Target.createTarget", r#""url":"about:blank""#)?;
        let target = format!(r#""targetId":{},"flatten":true"#, member(&target, "targetId")?);
        let session = it.call("Target.attachToTarget", &target)?;
        it.session = format!(r#""sessionId":{},"#, member(&session, "sessionId")?);
        it.call("Performance.enable", "")?;
        it.call("Page.navigate", &url)?;
        Ok(it)
    }

    /// Waits until the page has nothing left to do. Returns its process's CPU seconds since the last wait.
    pub fn rest(&mut self) -> Result<f64> {
        let mut last = f64::MIN;
        loop {
            let metrics = self.call("Performance.getMetrics", "")?;
            let metric = metrics.split_once(r#""ProcessTime""#).context("no CPU time")?.1;
            let seconds: f64 = member(metric, "value")?.parse()?;
            if seconds - last < 0.015 {
                return Ok(last - std::mem::replace(&mut self.rested, seconds));
            }
            last = seconds;
            std::thread::sleep(Duration::from_millis(700));
        }
    }

    /// `script` has no double quotes.
    pub fn number(&mut self, script: &str) -> Result<f64> {
        let reply = self.call("Runtime.evaluate", &format!(r#""expression":"{script}""#))?;
        Ok(member(&reply, "value")?.parse()?)
    }

    pub fn drag(&mut self, from: (f64, f64), to: (f64, f64)) -> Result<()> {
        for (what, (x, y)) in [("Pressed", from), ("Moved", to), ("Released", to)] {
            let button = r#""button":"left","buttons":1,"clickCount":1"#;
            let event = format!(r#""type":"mouse{what}","x":{x},"y":{y},{button}"#);
            self.call("Input.dispatchMouseEvent", &event)?;
        }
        Ok(())
    }

    fn call(&mut self, method: &str, members: &str) -> Result<String> {
        let call =
            format!(r#"{{"id":1,{}"method":"{method}","params":{{{members}}}}}"#, self.session);
        write!(self.process.stdin.as_ref().context("no pipe")?, "{call}\0")?;
        loop {
            let mut reply = Vec::new();
            ensure!(self.replies.read_until(0, &mut reply)? > 0, "chromium ended, or is missing");
            let reply = String::from_utf8(reply)?;
            if reply.starts_with(r#"{"id":1,"#) {
                ensure!(reply.starts_with(r#"{"id":1,"result""#), "{method}: {reply}");
                return Ok(reply);
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe, which ends it.
        let _ = self.process.wait();
    }
}

/// The text of the first plain value with that name.
fn member<'a>(json: &'a str, name: &str) -> Result<&'a str> {
    let rest = json
        .split_once(&format!(r#""{name}":"#))
        .with_context(|| format!("no {name} in {json}"))?;
    Ok(rest.1.split([',', '}']).next().unwrap_or_default())
}
