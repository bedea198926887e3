use std::fmt::Write;

use tierone_profile::*;

use crate::support::{parse_collapsed, render_text};

#[test]
fn each_stack_gets_the_category_of_what_the_jvm_was_doing() {
    for (stack, category) in [
        ("A.a_[j];A.b_[0]", "[Interpreter]"),
        ("A.a_[0];A.b_[1];A.c_[i]", "[c1_comp]_[1]"),
        ("A.a_[0];A.b_[j];A.c_[i];StubRoutines_sin", "[c2_comp]_[i]"),
        ("A.a_[j];jbyte_disjoint_arraycopy;page_fault_[k]", "[c2_comp]_[i]"),
        ("A.a_[j];Runtime1::new_instance", "[c1_comp]_[1]"),
        ("A.a_[0];A.read_[j];Java_A_read;read", "[native]"),
        ("start_thread;compress", "[native]"),
        ("A.a_[j];Java_A_a;jni_NewString;memcpy", "[vm]"),
        ("[unknown_Java]", "[vm]"),
        ("thread_native_entry;VMThread::run", "[vm]"),
        ("thread_native_entry;JavaThread::run;call_stub;A.run_[j]", "[c2_comp]_[i]"),
        ("thread_native_entry;WorkerThread::run;G1::evacuate", "[gc]"),
        ("thread_native_entry;ConcurrentGCThread::run", "[gc]"),
        ("thread_native_entry;CompileBroker::compiler_thread_loop;LinkResolver::find", "[jit]"),
        ("A.a_[0];LinkResolver::resolve;java/lang/ClassLoader.loadClass_[1];read", "[class_load]"),
        ("java/lang/ClassLoader.loadClass_[1];SystemDictionary::resolve_super", "[class_resolve]"),
        ("A.a_[0];InstanceKlass::initialize_impl;B.<clinit>_[0]", "[class_init]"),
        ("InstanceKlass::initialize_impl;Verifier::verify", "[class_verify]"),
        ("java/lang/invoke/LambdaMetafactory.metafactory_[0];A.b_[j]", "[lambda_init]"),
        ("A.a_[j];itable stub", "[vtable_stubs]"),
        ("A.a_[j];I2C/C2I adapters", "[c2i_adapter]_[i]"),
        ("A.a_[0];I2C/C2I adapters", "[Interpreter]"),
    ] {
        let mut methods = Methods::default();
        let mut profile = parse_collapsed(&format!("[t tid=1];{stack} 3"), &mut methods);
        classify(&mut profile, &mut methods);
        let text = render_text(&profile, &methods, "collapsed,ann");
        assert_eq!(text, format!("[t tid=1];{category};{stack} 3\n"));
    }
}

#[test]
fn a_grain_drops_rare_stacks_and_keeps_their_callers_shares() {
    let mut collapsed = String::from("hot 500\n");
    (0..3000).for_each(|n| writeln!(collapsed, "caller{};leaf{n} 1", n % 3).unwrap());
    let mut methods = Methods::default();
    let mut profile = parse_collapsed(&collapsed, &mut methods);
    coarsen(&mut profile, 100.0);
    let text = render_text(&profile, &methods, "collapsed");
    assert_eq!(text.lines().count(), 31);
    assert!(text.contains("hot 5\n"), "{text}");
    for caller in ["caller0", "caller1", "caller2"] {
        assert_eq!(text.matches(caller).count(), 10, "{text}");
    }
}
