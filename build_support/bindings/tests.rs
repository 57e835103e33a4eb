use anyhow::Result;

use super::declarations::Declarations;
use super::rust;

const KERNEL: &str = "KERNEL(sample, Sample, 2 * TEAM, 4) {\n}\n";

fn translate(source: &str) -> Result<String> {
    let mut declarations = Declarations::default();
    declarations.read("file", source)?;
    Ok(rust::params(&declarations)? + &rust::kernels(&declarations)?)
}

#[track_caller]
fn assert_gives(source: &str, expected: &[&str]) {
    let rust = Vec::from_iter(translate(source).unwrap().split_whitespace()).join(" ");
    expected.iter().for_each(|part| assert!(rust.contains(part), "`{part}` is not in: {rust}"));
}

#[test]
fn fields_keep_their_names_types_and_order() {
    let source = "struct alignas(16) Pair {\n u64 low; // not; a { field\n double high;\n};\n\
        struct Out {\n volatile u64 *words;\n};\nstruct Unused {\n bool flag;\n};\n\
        struct Sample {\n const Pair *pairs[N];\n DEVICE u32 f() const { if (a) { b; } }\n Out out;\n};\n";
    assert_gives(
        &[source, KERNEL].concat(),
        &[
            "pub struct Sample { pub pairs: [Address; (N) as usize], pub out: Out, }",
            "align(16))] #[derive(Clone, Copy, Pod, Zeroable)] pub struct Pair { pub low: u64, pub high: f64, }",
            "pub type Out = Address;",
        ],
    );
}

#[test]
fn constants_and_functions_are_translated() {
    assert_gives(
        "constexpr u32 UP = 1U << LOG_U;\nconstexpr int f(int a, int b) {\n    return a < 3 ? b : a < 7 ? 3 : 4;\n}\n",
        &["UP: u32 = 1 << LOG_U;", "f(a: u32, b: u32) -> u32 { if a < 3 { b } else { if a < 7 { 3 } else { 4 } } }"],
    );
}

#[test]
fn a_family_has_an_entry_for_each_degree() {
    assert_gives(
        &["struct Sample {\n u64 x;\n};\nKERNEL_FAMILY(pass, Sample, 2, size, 512)\n", KERNEL].concat(),
        &[
            "PASS: Typed<Sample> = Typed::new(0, Some(2));",
            "SAMPLE: Typed<Sample> = Typed::new(2, None);",
            r#"c"pass_2", image: 0, threads: size(2) }, Entry { name: c"sample", image: 0, threads: 2 * TEAM }"#,
        ],
    );
}

#[test]
fn what_rust_might_read_differently_is_refused() {
    for member in ["u32 a, b;", "u32 a : 3;", "u64 &a;", "static u32 a;", "bool a;", "u32 a[2][2];", "#if X\nu32 a;"] {
        let error = translate(&format!("struct Sample {{\n {member}\n}};\n{KERNEL}")).unwrap_err();
        assert_eq!(error.to_string(), "in struct Sample", "{member}");
    }
    for value in ["A & 1 == 1", "010", "2 * (A ? 1 : 2)"] {
        assert_eq!(translate(&format!("constexpr u32 B = {value};\n")).unwrap_err().to_string(), "in B", "{value}");
    }
}
