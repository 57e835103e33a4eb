use super::fork::{Definitions, Releases};
use super::*;

const VERSION: Version = Version([4, 1, 2]);

pub fn parse(text: &str) -> Result<Patch> {
    let mut patch = Patch::default();
    patch.add(text).map(|()| patch.for_version(VERSION))
}

/// Patches `source`, a fork of `official`. Returns the result, and what the fork's changes cost.
pub fn apply_to_fork(patch: &Patch, file: &str, official: &str, source: &str) -> Result<(String, Costs)> {
    let definitions = |text| Definitions::new([(file, str::as_bytes(text))]);
    let mut releases = Releases::default();
    releases.record(VERSION, &definitions(official));
    let releases: Releases = releases.to_string().parse()?;
    let fork = Fork::new(definitions(source), &releases.series(VERSION), &patch.rules);
    let mut costs = fork.changed.iter().map(|name| (name.clone(), BTreeMap::new())).collect();
    Ok((String::from_utf8(patch.apply(file, source.as_bytes(), &fork, &mut costs)?)?, costs))
}

fn apply(patch: &Patch, file: &str, source: &str) -> Result<String> {
    Ok(apply_to_fork(patch, file, source, source)?.0)
}

/// Applies one hook, given by its remaining `fields`, and shows each insertion as `@`.
fn insert(fields: &str, source: &str) -> Result<String> {
    let patch = parse(&format!("[[hook]]\nfile = 'a.h'\ntext = '@'\n{fields}"))?;
    Ok(apply(&patch, "a.h", source)?.replace("\n@\n", "@"))
}

/// Checks that the hook lands at each `@` of `expected`, and that nothing else changes.
#[track_caller]
fn check(fields: &str, expected: &str) {
    assert_eq!(insert(fields, &expected.replace('@', "")).unwrap(), expected);
}

fn body(anchor: &str) -> String {
    format!("at = 'body'\nanchors = ['{anchor}']\n")
}

fn members(anchor: &str) -> String {
    format!("at = 'members'\nanchors = ['{anchor}']\n")
}

fn error(fields: &str, source: &str) -> String {
    insert(fields, source).unwrap_err().to_string()
}

#[test]
fn anchors_ignore_white_space_and_comments() {
    check(&body("A::f(int& x"), "namespace n { void A :: f(\r\n int /* in */ &x, // )\n int y) const\n{@ g(); } }");
}

#[test]
fn anchors_match_whole_words() {
    check(&body("data("), "int metadata() {} int data() {@}");
    check(&members("class Key"), "class KeySet {}; class Key {@};");
}

#[test]
fn declarations_and_calls_do_not_count() {
    check(&body("f("), "bool f(); void g() { if (f()) { f(); } } struct A { A() : x(f()) {} }; bool f() {@}");
    check(&body("A(A &&"), "struct A { A(A &&a) = default; void g() {} }; A::A(A &&a) {@}");
}

#[test]
fn comments_literals_and_directives_hide_code() {
    let source = r#"
        // void f() {}
        /* void f() {} */
        #define F \
            void f() {}
        #if 1 /* spans
            void f() {} */
        void g() { h("}\" void f() {", '}', '\'', R"x(})" )x"); k(1'000); } void f() {@}"#;
    check(&body("f()"), source);
}

#[test]
fn parameter_and_initialiser_lists_are_skipped() {
    check(&body("A(Pool"), "class A { public: A(Pool p = {}) : B<int>{1}, x_(f({2})), y_{3} {@ g(); } };");
    check(&body("operator()("), "struct A { auto operator()(int i) const noexcept -> T {@} };");
    check(&body("operator=("), "struct A { A &operator=(const A &a) {@} };");
}

#[test]
fn an_anchor_may_start_among_the_parameters() {
    check(&body("long y) const"), "void A::f(int x, long y) {} void A::f(int x, long y) const {@}");
}

#[test]
fn members_go_last_in_the_defining_class() {
    let source = "class A; class B { friend class A; }; enum class E { A };
        template <class A, bool = (sizeof(A) > 1)> class alignas(8) C : public A { struct D {}; };
        template <typename T> class A : public B { struct Inner {}; void f() {} int x{0}; @};";
    check(&members("class A :"), source);
    check(&members("C"), "template <class T, bool = (sizeof(T) > 1)> class alignas(8) C {@}; class D : C {};");
    check(&members("class Inner"), "class Outer { class Inner {@}; };");
}

#[test]
fn the_top_follows_the_pragma_or_precedes_the_includes() {
    check("at = 'top'", "// #include <a>\n#pragma once@\n#include <b>\n");
    check("at = 'top'", "// #pragma once\n#pragma pack\n@#include <b>\n#include <c>\n");
    assert_eq!(error("at = 'top'", "int x;"), "a.h: no #pragma once or #include");
}

#[test]
fn text_can_go_in_front_of_an_anchor() {
    check("at = 'anchor'\nanchors = ['void f(']", "void f(); template <typename T> @void f(T t) {}");
}

#[test]
fn an_operation_can_be_run_again_on_a_copy_of_its_result() {
    let operation = |result| {
        let anchor = "E::f(const map<A, B> &x, C &y)";
        parse(&format!(
            "[[operation]]\nname = 'op'\nfile = 'a.h'\nanchor = '{anchor}'\nresult = '{result}'\ncall = 'g(y)'"
        ))
    };
    let patch = operation("y").unwrap();
    assert_eq!(patch.operations(), ["op"].into());
    let patched = apply(&patch, "a.h", "void E::f(const map<A, B> &x, C &y) {}").unwrap();
    for part in ["Operation::op, 0);", "run(y, [&] { return sealjet_call.g(y); }", "f(x, sealjet_copy);"] {
        assert!(patched.contains(part), "{patched}");
    }
    assert!(operation("z").err().unwrap().to_string().contains("a parameter as its `result`"));
}

#[test]
fn the_version_comes_from_the_project() {
    assert_eq!(Version::of_project("project(A)\nproject( SEAL VERSION 4.1.2 LANGUAGES CXX)").unwrap(), VERSION);
    assert!(Version::of_project("project(SEAL)").is_err());
}

#[test]
fn a_missed_anchor_is_named() {
    assert_eq!(error(&body("f("), "void f();"), "a.h: the anchor `f(` matches no function definition");
    assert_eq!(error(&(body("f(") + "every = true"), ""), "a.h: the anchor `f(` matches no function definition");
    assert_eq!(error(&members("class A"), "class A;"), "a.h: the anchor `class A` matches no class definition");
    assert!(insert(&body(" "), "void f() {}").is_err());
    assert!(insert(&body("f("), "void f() { {").is_err());
}

#[test]
fn several_matches_need_every() {
    let source = "int f() {@} int f(int) {@}";
    assert_eq!(error(&body("f("), source), "a.h: the anchor `f(` matches 2 function definitions");
    check(&(body("f(") + "every = true"), source);
}

#[test]
fn an_optional_hook_may_miss_its_anchor() {
    check(&(body("f(int x)") + "optional = true"), "int f(int x, bool added) {}");
    check(&(body("f(int x)") + "optional = true"), "int f(int x) {@}");
}

#[test]
fn each_place_gets_the_text_once() {
    check("at = 'body'\nanchors = ['g(', 'f(', 'int f']", "int f() {@} int h() {} int g() {@}");
}

#[test]
fn hooks_keep_their_order_and_their_file() {
    let hook = |file, text| format!("[[hook]]\nfile = '{file}'\ntext = '{text}'\n{}", body("f("));
    let patch = parse(&[hook("a", "z"), hook("b", "y"), hook("a", "x")].concat()).unwrap();
    assert_eq!(patch.files(), ["a", "b"].into());
    assert_eq!(apply(&patch, "a", "f() {}").unwrap(), "f() {\nz\n\nx\n}");
}

#[test]
fn version_limits_select_hooks() {
    check(&(body("f(") + "since = '4.1'\nbefore = '4.1.3'"), "f() {@}");
    check(&(body("f(") + "since = '4.1.2'\nbefore = '4.10'"), "f() {@}");
    check(&(body("absent(") + "since = '4.4'"), "f() {}");
    check(&(body("absent(") + "before = '4.1.2'"), "f() {}");
}

#[test]
fn malformed_hooks_are_refused() {
    assert!(error("at = 'body'", "").contains("has no anchors"));
    assert!(error("at = 'top'\nanchors = ['f(']", "").contains("takes no anchors"));
    assert!(error("at = 'end'", "").contains("unknown variant"));
    assert!(error("at = 'top'\nuntil = '4.4'", "").contains("unknown field"));
    assert!(error("at = 'top'\nsince = 'four'", "").contains("is not a version"));
}
