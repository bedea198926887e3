//! A place where any process can start the target's programs as if they were the host's own.

mod emulation;
pub mod host;
pub mod route;
pub mod spawn;
mod uname;
mod valgrind;
mod view;

use std::iter;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use fs_err as fs;

use model::{Arch, Cpu, Libc, Target, Tool};
use sys::process::Supervised;
use sys::process::detour::{Detour, Loader, Machine, Programs, Route};
use sys::{env, files};

use crate::rootfs::Rootfs;
use crate::toolbox::Tools;

pub use self::emulation::Emulation;

pub struct World {
    target: Target,
    /// For its own files.
    dir: PathBuf,
    launcher: Launcher,
    /// Libraries that no launcher shows.
    libraries: Option<PathBuf>,
    /// Or why the target's programs do not start by themselves. Absent if they need no help.
    route: Option<Result<Route, String>>,
}

enum Launcher {
    None,
    Emulator {
        qemu: PathBuf,
        emulation: Emulation,
        root: PathBuf,
        /// On the host's architecture, programs elsewhere are the host's.
        below: Option<Vec<PathBuf>>,
    },
    Loader(Loader),
}

impl World {
    /// `root` has the target's libraries. Without one, another CPU's programs get the sysroot, and
    /// the host's CPU gets nothing at all. `dir` is a step's scratch folder: programs below it are
    /// the target's, and the world keeps its own files in `world` there.
    ///
    /// A missing emulator or route is no error, as many commands need neither: see [`World::explain`].
    pub fn new(
        tools: &Tools,
        target: Target,
        cpu: Cpu,
        root: Option<&Path>,
        dir: &Path,
    ) -> Result<World> {
        if !target.arch.is_host() {
            return World::emulated(tools, target, &Emulation::of(cpu), root, dir);
        }
        let mut world = World::plain(target, dir);
        if let Some(root) = root {
            fs::create_dir_all(&world.dir)?;
            world.launcher = Launcher::Loader(loader(target, root, dir)?);
            world.route = Some(route::for_host(&world.dir)?);
        }
        Ok(world)
    }

    /// As [`World::new`], with an emulator even on the host's own architecture.
    pub fn emulated(
        tools: &Tools,
        target: Target,
        emulation: &Emulation,
        root: Option<&Path>,
        dir: &Path,
    ) -> Result<World> {
        let mut world = World::plain(target, dir);
        uname::write(&world.dir.join("bin"), target.arch)?;
        if !target.arch.is_host() {
            valgrind::write(&world.dir.join("bin"))?;
        }
        let (route, below) = match target.arch.is_host() {
            true => (route::for_host(&world.dir)?, Some(vec![fs::canonicalize(dir)?])),
            false => (route::for_emulator(&world.dir)?, None),
        };
        let found = emulator(tools, target.arch, root).map(|(qemu, root)| {
            world.launcher = Launcher::Emulator { qemu, emulation: emulation.clone(), root, below }
        });
        world.route = Some(found.and(route));
        Ok(world)
    }

    fn plain(target: Target, dir: &Path) -> World {
        World {
            target,
            dir: dir.join("world"),
            launcher: Launcher::None,
            libraries: None,
            route: None,
        }
    }

    /// Takes the programs below `dir` for the target's too. That matters only on the host's CPU.
    pub fn including(mut self, dir: &Path) -> World {
        if let Launcher::Loader(Loader { below, .. })
        | Launcher::Emulator { below: Some(below), .. } = &mut self.launcher
        {
            below.push(fs::canonicalize(dir).unwrap_or_else(|_| dir.to_owned()));
        }
        self
    }

    /// Lets the target's programs find the shared libraries in `dir`, if it has any.
    pub fn with_libraries(mut self, dir: &Path) -> Result<World> {
        let names = files::names_in(dir);
        match &mut self.launcher {
            _ if names.is_empty() => {}
            Launcher::None => self.libraries = Some(dir.to_owned()),
            Launcher::Loader(loader) => loader.libraries.insert(0, dir.to_owned()),
            Launcher::Emulator { root, .. } => {
                let first = Path::new("lib").join(self.target.gnu_triple());
                let mut more =
                    Vec::from_iter(names.iter().map(|it| (first.join(it), dir.join(it))));
                if dir.join(spawn::LIBRARY).exists() {
                    more.extend(spawn::preload(self.target, root, &first, &self.dir)?);
                }
                view::write(root, &self.dir.join("root"), &more)?;
                *root = self.dir.join("root");
            }
        }
        Ok(self)
    }

    /// The words that start a program of the target from anywhere. None if it needs none.
    pub fn launcher(&self) -> Vec<PathBuf> {
        match &self.launcher {
            Launcher::None => Vec::new(),
            Launcher::Emulator { qemu, emulation, root, .. } => emulation.words(qemu, root),
            Launcher::Loader(Loader { given, libraries, .. }) => {
                let search = std::env::join_paths(libraries).unwrap_or_default();
                vec![given.clone(), "--library-path".into(), search.into()]
            }
        }
    }

    /// Why the target's programs start only behind [`World::launcher`].
    pub fn obstacle(&self) -> Option<&str> {
        self.route.as_ref()?.as_ref().err().map(String::as_str)
    }

    /// What to add to the failure of a command that may have met the obstacle.
    pub fn note(&self) -> Option<String> {
        let (target, cause) = (self.target, self.obstacle()?);
        Some(format!("note: programs for {target} do not start by themselves here ({cause})"))
    }

    /// Adds [`World::note`] to an error.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self.note() {
            Some(note) => anyhow!("{error:#}\n  {note}"),
            None => error,
        }
    }

    /// Past `limit`, the command ends as in [`Supervised::new`].
    pub fn enter(&self, command: &Command, limit: Option<Duration>) -> Supervised {
        Supervised::with_detour(&self.with_variables(command), limit, self.detour().as_ref())
    }

    /// As [`Supervised::at_terminal`].
    pub fn enter_at_terminal(&self, command: &Command) -> Supervised {
        Supervised::at_terminal(&self.with_variables(command), self.detour().as_ref())
    }

    fn detour(&self) -> Option<Detour> {
        let programs = match &self.launcher {
            Launcher::None => return None,
            Launcher::Emulator { below, .. } => Programs::Emulated {
                words: [self.launcher(), vec!["-0".into()]].concat(),
                below: below.clone(),
            },
            Launcher::Loader(loader) => Programs::Loaded(loader.clone()),
        };
        let row = self.target.arch.row();
        Some(Detour {
            route: self.route.clone()?.ok()?,
            machine: Machine { number: row.elf_machine, is_big_endian: row.is_big_endian },
            programs,
            dir: self.dir.clone(),
        })
    }

    fn with_variables(&self, command: &Command) -> Command {
        let mut copy = Command::new(command.get_program());
        copy.args(command.get_args());
        if let Some(dir) = command.get_current_dir() {
            copy.current_dir(dir);
        }
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => copy.env(name, value),
                None => copy.env_remove(name),
            };
        }
        let uname = (!self.target.arch.is_host()).then(|| self.dir.join("bin"));
        for (name, first) in [("PATH", &uname), ("LD_LIBRARY_PATH", &self.libraries)] {
            let Some(first) = first else { continue };
            let own = command.get_envs().find(|(set, _)| *set == name);
            let rest = own.map_or(env::path(name), |(_, value)| value.map(PathBuf::from));
            let dirs = iter::once(first.clone()).chain(rest.iter().flat_map(std::env::split_paths));
            copy.envs(std::env::join_paths(dirs).map(|dirs| (name, dirs)));
        }
        copy
    }
}

/// QEMU, and the root for it.
fn emulator(tools: &Tools, arch: Arch, root: Option<&Path>) -> Result<(PathBuf, PathBuf), String> {
    let find = || {
        tools.get_if_possible(Tool::QemuUser)?;
        let root = match root {
            Some(root) => root.to_owned(),
            None => tools.get_if_possible(Tool::Sysroot(arch))?.path,
        };
        anyhow::Ok((tools.qemu_user(arch)?, root))
    };
    find().map_err(|error| format!("there is no emulator: {error:#}"))
}

fn loader(target: Target, root: &Path, dir: &Path) -> Result<Loader> {
    let root = Rootfs { dir: fs::canonicalize(root)? };
    let mut libraries = vec![root.path("usr/lib").join(target.gnu_triple())];
    libraries.extend((target.libc == Libc::Gnu).then(|| root.path("usr/lib")));
    Ok(Loader {
        asked: target.loader().into(),
        given: fs::canonicalize(root.path(&target.loader()))?,
        libraries,
        below: vec![fs::canonicalize(dir)?, root.dir],
    })
}
