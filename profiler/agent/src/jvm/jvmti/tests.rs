use std::path::PathBuf;
use std::process::Command;

use super::*;

/// The `include` folder of the newest JDK that the tests are given.
fn include_folder() -> Option<PathBuf> {
    let named = ["TIERONE_JAVA_25", "TIERONE_JAVA"].into_iter().find_map(std::env::var_os);
    let mut java = Command::new(named.unwrap_or("java".into()));
    let output = java.args(["-XshowSettings:properties", "-version"]).output().ok()?;
    let properties = String::from_utf8_lossy(&output.stderr).into_owned();
    let home = properties.lines().find_map(|line| line.trim().strip_prefix("java.home = "))?;
    Some(PathBuf::from(home).join("include")).filter(|it| it.join("jvmti.h").exists())
}

fn snake_case(variant: impl fmt::Debug) -> String {
    let words = format!("{variant:?}").chars().fold(String::new(), |text, letter| match letter {
        'A'..='Z' => format!("{text}_{}", letter.to_ascii_lowercase()),
        _ => format!("{text}{letter}"),
    });
    words[1..].to_owned()
}

fn c_checks() -> Vec<String> {
    let mut checks = vec![
        format!("JVMTI_VERSION_1_0 == {VERSION_1_0}"),
        "sizeof(jvmtiCapabilities) == 16".into(),
        format!("sizeof(jvmtiThreadInfo) == {}", size_of::<ThreadInfo>()),
        "offsetof(jvmtiThreadInfo, name) == 0".into(),
    ];
    for &function in Function::ALL {
        let offset = (function as usize - 1) * 8;
        checks.push(format!("offsetof(jvmtiInterface_1, {function:?}) == {offset}"));
    }
    for &event in Event::ALL {
        let (number, field) = (event as usize, format!("{event:?}").replace("Vm", "VM"));
        assert!(number - FIRST_EVENT < CALLBACKS);
        checks.push(format!("JVMTI_EVENT_{} == {number}", snake_case(event).to_uppercase()));
        checks.push(format!(
            "offsetof(jvmtiEventCallbacks, {field}) == {}",
            (number - FIRST_EVENT) * 8
        ));
    }
    for &capability in Capability::ALL {
        let (name, bit) = (snake_case(capability), capability as u32);
        checks.push(format!("(Bits){{.named.can_{name} = 1}}.all == (__int128)1 << {bit}"));
    }
    checks
}

#[test]
fn every_number_matches_the_jdks_header() {
    let Some(include) = include_folder() else {
        return tierone_harness::lacks("a JDK with jvmti.h");
    };
    let check = |it: &String| format!("if (!({it})) puts(\"{it}\");\n");
    let program = format!(
        "#include <stddef.h>\n#include <jvmti.h>\n\
         typedef union {{ jvmtiCapabilities named; __int128 all; }} Bits;\n\
         int main(void) {{\n{}puts(\"checked\"); }}\n",
        c_checks().iter().map(check).collect::<String>()
    );
    let binary = std::env::temp_dir().join(format!("tierone-jvmti-{}", std::process::id()));
    let source = binary.with_extension("c");
    std::fs::write(&source, program).unwrap();
    let mut cc = Command::new("cc");
    cc.arg("-I").arg(&include).arg("-I").arg(include.join("linux"));
    assert!(cc.arg(&source).arg("-o").arg(&binary).status().unwrap().success());
    let output = Command::new(&binary).output().unwrap();
    for file in [binary, source] {
        std::fs::remove_file(file).unwrap();
    }
    assert_eq!(String::from_utf8_lossy(&output.stdout), "checked\n");
}

#[test]
fn decodes_modified_utf8() {
    assert_eq!(decode("grüße".as_bytes()), "grüße");
    assert_eq!(decode(b"a\xed\xa0\xbd\xed\xb8\x80\xc3\xa9\xc0\x80"), "a😀é\0");
}
