//! The build script makes the jar from `java/`. The same JDK gives the same bytes for every target.

/// The jar's path, or `None` if the build found no JDK.
pub const JAR: Option<&str> = option_env!("TIERONE_API_JAR");
