//! The real OpenTelemetry Collector, from the Go module proxy. It decodes what it gets, and encodes
//! it anew for the mock.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tierone_harness::{program, soaks};

use super::mock::{Manner, Mock};
use super::received::{assert_no_gap, profiles, samples};
use super::{accepted, metric};
use crate::api::programs::{assert_requests_have_their_ids, java_of};
use crate::support::{Install, Running, eventually, run};

const MODULES: [&str; 5] = [
    "otelcol@v0.165.0",
    "receiver/otlpreceiver@v0.165.0",
    "exporter/otlphttpexporter@v0.165.0",
    "service/telemetry@v0.165.0",
    "confmap/provider/fileprovider@v1.71.0",
];

fn build(go: &Path, folder: &Path) -> PathBuf {
    fs::write(folder.join("main.go"), include_str!("main.go")).unwrap();
    let go = |words: &[&str]| run(Command::new(go).current_dir(folder).args(words)).succeeds();
    go(&["mod", "init", "collector"]);
    let modules = MODULES.map(|it| format!("go.opentelemetry.io/collector/{it}"));
    go(&Vec::from_iter(["get"].into_iter().chain(modules.iter().map(String::as_str))));
    // Nothing here needs it optimized.
    go(&["build", "-mod=mod", "-gcflags=all=-N -l"]);
    folder.join("collector")
}

fn start(collector: &Path, address: &str, mock: &Mock) -> Running {
    let settings = format!(
        "receivers: {{otlp: {{protocols: {{http: {{endpoint: '{address}'}}}}}}}}\n\
         exporters: {{otlp_http: {{endpoint: '{}', compression: none, sending_queue: {{enabled: false}}}}}}\n\
         service: {{pipelines: {{profiles: {{receivers: [otlp], exporters: [otlp_http]}}}}}}\n",
        mock.url
    );
    let file = collector.with_extension("yaml");
    fs::write(&file, settings).unwrap();
    let mut command = Command::new(collector);
    command.args(["--feature-gates=service.profilesSupport", "--config"]).arg(file);
    Running::start(command.stdout(Stdio::null()))
}

#[test]
fn the_real_collector_takes_profiles_and_links() {
    let Some(go) = soaks().then(|| program("go")).flatten() else { return };
    let (Some(install), Some(java)) = (Install::with_jar(), java_of(21)) else { return };
    let (folder, mock) = (tempfile::tempdir().unwrap(), Mock::start(Manner::Answers(200)));
    let (collector, jvm) = (build(&go, folder.path()), install.program("Spin"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();

    // It comes late, and gets what has waited.
    let words =
        format!("-e cpu,wall,alloc --alloc 64k --service shop --period 1s --otlp http://{address}");
    install.asprof(&words, jvm.pid()).succeeds();
    eventually(|| metric(&install, jvm.pid(), "otlp_failed_requests_total") > 0);
    let _running = start(&collector, &address, &mock);
    eventually(|| accepted(&mock) > 3 && metric(&install, jvm.pid(), "otlp_waiting_profiles") == 0);
    install.asprof("stop", jvm.pid()).succeeds();
    assert_eq!(metric(&install, jvm.pid(), "otlp_lost_samples_total"), 0);
    let all = profiles(&mock);
    assert!(all.iter().all(|it| it.attributes["service.name"] == "shop"));
    for kind in ["cpu/nanoseconds", "wall/nanoseconds", "allocations/bytes"] {
        assert_no_gap(&all, kind);
        assert!(samples(&all, kind).iter().any(|it| it.text.contains(";Spin.work;")), "{kind}");
    }

    install.serve_requests(&java, "virtual", &format!("otlp=http://{address}"));
    let all = profiles(&mock);
    assert_requests_have_their_ids(&Vec::from_iter(samples(&all, "cpu").iter().map(|it| &it.text)));

    if let Some(outside) = crate::ebpf::install() {
        let words = format!("--ebpf -d 2 --service outside --otlp http://{address}");
        outside.asprof(&words, jvm.pid()).ends(0, "1 profiles sent");
        let last = profiles(&mock).pop().unwrap();
        assert_eq!(last.attributes["service.name"], "outside");
        assert!(last.samples.iter().any(|it| it.text.contains(";Spin.work;")));
    }
}
