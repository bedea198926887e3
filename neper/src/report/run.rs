//! One run's keys, as they were printed or as they are read back.

use crate::program::Program;

#[derive(Default)]
pub struct Run(Vec<(String, String)>);

impl Run {
    /// The runs in a saved stdout: `key=value` lines of either implementation, or `--json` lines.
    pub fn parse_all(text: &str) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            let pairs: Vec<_> = match line.strip_prefix("{\"") {
                // The objects are flat, and a quote within a text has a backslash before it.
                Some(members) => {
                    let members = members.trim_end_matches('}').split(",\"");
                    members.filter_map(|member| member.split_once("\":")).collect()
                }
                None => line.split_once('=').into_iter().collect(),
            };
            for (key, value) in pairs {
                // A summary is no part of the last run.
                if key == "VERSION" || key == "runs" {
                    runs.push(Run::default());
                }
                runs.last_mut().into_iter().for_each(|run| run.push(key, value));
            }
        }
        runs.retain(|run| run.has("VERSION"));
        runs
    }

    pub fn push(&mut self, key: &str, value: &str) {
        self.0.push((key.to_owned(), value.to_owned()));
    }

    fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    /// A figure, if it is positive. Zero is what an end prints for one that it does not measure.
    pub fn figure(&self, key: &str) -> Option<f64> {
        let (_, value) = self.0.iter().find(|(name, _)| name == key)?;
        value.parse().ok().filter(|value: &f64| value.is_finite() && *value > 0.0)
    }

    pub fn is_complete(&self) -> bool {
        self.has("remote_throughput") && !self.has("error")
    }

    /// A report does not name its program, but echoes its flags.
    pub fn program(&self) -> Program {
        match (self.has("request_size"), self.has("num_ports")) {
            (true, true) if self.has("noburst") => Program::TcpRr,
            (true, true) => Program::TcpCrr,
            (true, false) => Program::UdpRr,
            (false, true) => Program::TcpStream,
            (false, false) => Program::UdpStream,
        }
    }

    /// The keys worth averaging. A stream's `throughput` is not one, as its unit can vary.
    pub fn measures(&self) -> impl Iterator<Item = &str> {
        let rates: &[_] = if self.has("num_transactions") {
            &["throughput"]
        } else {
            &["local_throughput", "remote_throughput"]
        };
        self.0.iter().map(|(key, _)| &**key).filter(move |key| {
            rates.contains(key)
                || ["latency_mean", "latency_p", "cpu_ns_per_"].iter().any(|it| key.starts_with(it))
        })
    }
}

/// A figure of each run, if all have it.
pub fn column(runs: &[Run], key: &str) -> Option<Vec<f64>> {
    runs.iter().map(|run| run.figure(key)).collect()
}

/// As many decimals as a report gives this key.
pub fn decimals(key: &str) -> usize {
    match key {
        "throughput" => 2,
        _ if key.starts_with("latency_") => 9,
        _ if key.starts_with("cpu_") => 4,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_json_is_not_taken_for_a_key() {
        let line = r#"{"VERSION":"1.1.0","host":"::1","a":",\"throughput\":9,","p":[5,9],"throughput":2.5}"#;
        assert_eq!(column(&Run::parse_all(line), "throughput"), Some(vec![2.5]));
    }

    #[test]
    fn arbitrary_text_gives_only_positive_figures() {
        let mut random = fastrand::Rng::with_seed(8);
        let words = [
            "VERSION=", "x=", "\n", "\r\n", "{\"", ",\"", "x\":", "}", "1", "-", "nan", "inf", "é",
        ];
        let mut found = 0;
        for _ in 0..5000 {
            let text: String = (0..12).map(|_| words[random.usize(..words.len())]).collect();
            for figure in
                Run::parse_all(&format!("VERSION=\n{text}")).iter().flat_map(|run| run.figure("x"))
            {
                assert!(figure > 0.0 && figure.is_finite(), "{text}");
                found += 1;
            }
        }
        assert!(found > 0);
    }
}
