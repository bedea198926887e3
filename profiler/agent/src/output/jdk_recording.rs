//! `jfrsync`: runs the JDK's own recorder beside ours, and adds its chunks to our file.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use jni_sys::jobject;
use tierone_profile::options::Events;

use super::file::cannot_write;
use crate::jvm::{self, Java, Vm};

pub(crate) struct JdkRecording {
    vm: &'static Vm,
    /// A global reference to the `jdk.jfr.Recording`.
    recording: usize,
    /// The JDK writes here when the recording stops, which at exit it does before we hear of it.
    destination: PathBuf,
    /// It shows how the JDK counts time, and numbers its events.
    first_chunk: Vec<u8>,
}

impl JdkRecording {
    /// `settings` is a profile's name, the path of a `.jfc` file, or `+EVENT+EVENT`.
    pub fn start(settings: &str, events: &Events, beside: &Path) -> Result<Self, String> {
        let vm = jvm::get().ok_or("jfrsync needs a JVM")?;
        let mut destination = beside.as_os_str().to_owned();
        destination.push(".jdk");
        let destination = PathBuf::from(destination);
        let dump = destination.with_extension("jdk0");
        let started = vm.java(|java| {
            let recording = configured(java, settings)?;
            for event in replaced_by(events) {
                let signature = c"(Ljava/lang/String;)Ljdk/jfr/EventSettings;";
                java.call(recording, c"disable", signature, &[java.string(event)?])?;
            }
            let path = java_path(java, &destination.to_string_lossy())?;
            java.call(recording, c"setDestination", c"(Ljava/nio/file/Path;)V", &[path])?;
            java.call(recording, c"start", c"()V", &[])?;
            let path = java_path(java, &dump.to_string_lossy())?;
            let first_chunk = (java.call(recording, c"dump", c"(Ljava/nio/file/Path;)V", &[path]))
                .and_then(|_| fs::read(&dump).map_err(|error| error.to_string()))
                .inspect_err(|_| drop(java.call(recording, c"close", c"()V", &[])))?;
            Ok((java.keep(recording) as usize, first_chunk))
        });
        let _ = fs::remove_file(&dump);
        let (recording, first_chunk) = started.map_err(|error| {
            let _ = fs::remove_file(&destination);
            format!("jfrsync could not start the JDK's Flight Recorder: {error}")
        })?;
        Ok(Self { vm, recording, destination, first_chunk })
    }

    pub fn first_chunk(&self) -> &[u8] {
        &self.first_chunk
    }

    /// The JDK's chunks go first, as `jfr view` knows only the event types of the first chunk.
    pub fn prepend_to(mut self, path: &Path) -> Result<(), String> {
        // This throws if the JDK's shutdown hook has stopped it, and so written it, already.
        let _ = self
            .vm
            .java(|java| java.call(self.recording as jobject, c"stop", c"()Z", &[]).map(drop));
        // Both recordings are whole in one file or the other at each moment.
        let join = || {
            let mut both = File::options().read(true).append(true).open(&self.destination)?;
            let length = both.metadata()?.len();
            io::copy(&mut File::open(path)?, &mut both)
                .inspect_err(|_| drop(both.set_len(length)))?;
            both.rewind()?;
            io::copy(&mut both, &mut File::options().write(true).open(path)?).map(|_| length)
        };
        match join() {
            Ok(0) => Err("The JDK's Flight Recorder wrote nothing for jfrsync".into()),
            Ok(_) => Ok(()),
            Err(error) => {
                let kept = std::mem::take(&mut self.destination);
                Err(format!(
                    "{}. The JDK's events are in {}",
                    cannot_write(path, &error),
                    kept.display()
                ))
            }
        }
    }
}

impl Drop for JdkRecording {
    fn drop(&mut self) {
        let recording = self.recording as jobject;
        // Whatever failed before has been reported, and there is nothing more to save.
        let _ = self.vm.java(|java| {
            let closed = java.call(recording, c"close", c"()V", &[]);
            java.release(recording);
            closed.map(drop)
        });
        let _ = fs::remove_file(&self.destination);
    }
}

fn configured(java: &Java, settings: &str) -> Result<jobject, String> {
    const RECORDING: &std::ffi::CStr = c"jdk/jfr/Recording";
    const CONFIGURATION: &std::ffi::CStr = c"jdk/jfr/Configuration";
    if let Some(events) = settings.strip_prefix('+') {
        let recording = java.construct(RECORDING, c"()V", &[])?;
        for event in events.split('+') {
            let signature = c"(Ljava/lang/String;)Ljdk/jfr/EventSettings;";
            let event = java.call(recording, c"enable", signature, &[java.string(event)?])?;
            java.call(event, c"withStackTrace", c"()Ljdk/jfr/EventSettings;", &[])?;
        }
        return Ok(recording);
    }
    let configuration = if Path::new(settings).is_file() {
        let signature = c"(Ljava/nio/file/Path;)Ljdk/jfr/Configuration;";
        java.call_static(CONFIGURATION, c"create", signature, &[java_path(java, settings)?])?
    } else {
        let signature = c"(Ljava/lang/String;)Ljdk/jfr/Configuration;";
        java.call_static(CONFIGURATION, c"getConfiguration", signature, &[java.string(settings)?])?
    };
    java.construct(RECORDING, c"(Ljdk/jfr/Configuration;)V", &[configuration])
}

fn java_path(java: &Java, path: &str) -> Result<jobject, String> {
    let file = java.construct(c"java/io/File", c"(Ljava/lang/String;)V", &[java.string(path)?])?;
    java.call(file, c"toPath", c"()Ljava/nio/file/Path;", &[])
}

/// The JDK's events that would count the same thing as ours a second time.
fn replaced_by(events: &Events) -> impl Iterator<Item = &'static str> {
    let samples = events.cpu.is_some() || events.wall.is_some();
    let (allocations, locks) = (events.alloc.is_some(), events.lock.is_some());
    let all = [
        (samples, "jdk.ExecutionSample"),
        (samples, "jdk.NativeMethodSample"),
        (allocations, "jdk.ObjectAllocationInNewTLAB"),
        (allocations, "jdk.ObjectAllocationOutsideTLAB"),
        (allocations, "jdk.ObjectAllocationSample"),
        (locks, "jdk.JavaMonitorEnter"),
        (locks, "jdk.ThreadPark"),
    ];
    all.into_iter().filter_map(|(replaced, event)| replaced.then_some(event))
}
