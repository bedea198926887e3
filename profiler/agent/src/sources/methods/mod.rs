//! The events `Class.method` and `trace`, from probes in the methods' bytecode.

mod calls;
mod hook;
mod plan;

use std::sync::{Arc, OnceLock};

use tierone_profile::options::{CpuEvent, LogLevel, Options};

use super::source::Source;
use super::subscription::{Subscription, attached};
use crate::jvm::jvmti::{self, Capability, Env};
use crate::jvm::{self, LoadedClass, Vm};
use crate::sys::log;
use plan::Plan;

pub(super) struct Methods {
    vm: &'static Vm,
    subscription: Option<Subscription>,
    plan: Arc<Plan>,
    is_quiet: bool,
}

pub(super) fn is_wanted(options: &Options) -> bool {
    matches!(options.events.cpu, Some(CpuEvent::Method(_))) || !options.events.trace.is_empty()
}

pub(super) fn start(vm: &'static Vm, options: &Options) -> Result<Methods, String> {
    static ENV: OnceLock<Env> = OnceLock::new();
    let targets = plan::targets(&options.events)?;
    // SAFETY: `attached` passes this thread's environment.
    let receiver = attached(vm, |jni| unsafe { calls::new_receiver(jni) })?;
    let mut subscription = Subscription::new(vm, &ENV, Capability::RetransformClasses)
        .map_err(|error| format!("This JVM does not let its classes be rewritten ({error})"))?;
    // SAFETY: the callback takes this event's arguments.
    unsafe {
        subscription.enable(&[(jvmti::Event::ClassFileLoadHook, hook::on_class as *const ())])?;
    }
    let (env, plan) = (subscription.env, Arc::new(Plan::new(targets, receiver)));
    hook::follow(Some(Arc::clone(&plan)));
    let is_wanted = |class: &LoadedClass| {
        plan.wants_class(&class.name)
            && class.may_declare(|name, descriptor| plan.wants(&class.name, name, descriptor))
    };
    retransform(vm, env, is_wanted, "is not profiled").inspect_err(|_| hook::follow(None))?;
    calls::accept(receiver, &options.events);
    // asprof asks for quiet too, and has a log.
    let is_quiet = (options.quiet && options.log.is_none()) || options.log_level > LogLevel::Warn;
    Ok(Methods { vm, subscription: Some(subscription), plan, is_quiet })
}

impl Source for Methods {
    fn stop(&mut self) {
        calls::refuse();
        hook::follow(None);
        let Some(subscription) = self.subscription.take() else { return };
        // Not on standard error, where an unused pattern would fail scripts written for async-profiler.
        for pattern in self.plan.unmatched().filter(|_| !self.is_quiet) {
            let hint = "check its package. Native and abstract methods have no code to rewrite";
            log::reply(format!("No loaded method has matched {pattern}: {hint}\n").as_bytes());
        }
        let was_rewritten = |class: &LoadedClass| self.plan.has_rewritten(&class.name);
        if !jvm::is_ending()
            && let Err(error) =
                retransform(self.vm, subscription.env, was_rewritten, "keeps its idle probes")
        {
            log::warn(&format!("The rewritten classes keep their idle probes: {error}"));
        }
    }
}

fn retransform(
    vm: &Vm,
    env: Env,
    is_wanted: impl Fn(&LoadedClass) -> bool,
    if_refused: &str,
) -> Result<(), String> {
    attached(vm, |_| {
        // SAFETY: the classes are dropped before this frame of references ends.
        let mut classes = unsafe { LoadedClass::all(env) }?;
        classes.retain(is_wanted);
        for (class, error) in LoadedClass::retransform(&classes) {
            let name = jvmti::decode(&class.name).replace('/', ".");
            log::warn(&format!("{name} {if_refused}, as the JVM cannot link it anew ({error})"));
        }
        Ok(())
    })
}
