//! Each test changes a small tree in one way, and asks what the operation `E::run` has lost.

use super::super::tests::{apply_to_fork, parse};
use super::SCHEMES;

const PATCH: &str = r#"
[forks]
ignored = ["limit"]
inputs = ["Operand"]
storage = "Array"
bypasses = ["data_.data_"]

[[operation]]
name = "run"
file = "a.h"
anchor = "E::run(Operand &x)"
result = "x"
call = "run(x)"

[[hook]]
file = "a.h"
at = "body"
anchors = ["int scaled(int"]
text = "// vouches"

[[hook]]
file = "a.h"
at = "body"
always = true
anchors = ["int scaled(int"]
text = "// counts"

[[hook]]
file = "a.h"
at = "body"
always = true
anchors = ["int scaled(int"]
text = "// guards"
unless_changed = ["unused"]
"#;

const OFFICIAL: &str = r#"
#define SHIFT 3
#ifdef WIDE
#define WORD long
#endif
namespace seal {
    constexpr int bias = 7;
    int limit() { return 881; }
    int unused() { return 1; }
    int scaled(int value, int times = 2);
    int scaled(int value, int times) { return (value * times + bias) >> SHIFT; }
    int for_bfv() { return 10; }
    int for_ckks() { return 20; }
    int for_bgv() { return 30; }
    int exact(WORD value) { return 40; }
    int exact(double value) { return 50; }
    class Array { int *data_; public: int *begin() { return data_; } };
    class Operand {
        int size_ = 0;
    public:
        int size() const { return size_; }
        void load() { size_ = 60; }
    };
    class Other { public: int size() const { return 70; } };
    class Step { public: int operator*() const { return 80; } };
    class Source { virtual int refill() = 0; public: int next() { return refill(); } };
    class Hash : public Source { int refill() override; };
    int Hash::refill() { return 120; }
    class Roots { public: int *get() const; void clear(); };
    void look(int count, const int *roots);
    void change(int count, int *roots);
    class Tool {
        friend class Builder;
        int table_;
        Roots roots_;
        static constexpr int generator_ = 3;
        void fill(int seed) { table_ = seed + 90; }
    public:
        Tool() { fill(100); }
        int table() const { return table_ + *roots_.get(); }
        int element() const { return generator_; }
    };
    class Builder { void build(Tool &tool) { tool.table_ += 110; } };
    class E { const Tool &tool_; public: E(int) {} void run(Operand &x) const; };
    void E::run(Operand &x) const {
        use(scaled(x.size()), limit(), tool_.table(), *Step(), exact(1), Source().next(), round(0.5));
        switch (scheme()) {
        case scheme_type::bfv:
            for_bfv();
        case scheme_type::ckks:
            for_ckks();
            break;
        default:
            break;
        }
        if (scheme() == scheme_type::bgv) { for_bgv(); }
    }
}"#;

fn fork(old: &str, new: &str) -> (String, super::super::Costs) {
    assert_eq!(OFFICIAL.matches(old).count(), 1, "{old}");
    apply_to_fork(&parse(PATCH).unwrap(), "a.h", OFFICIAL, &OFFICIAL.replace(old, new)).unwrap()
}

/// `expected` has each listed definition, with the schemes in which the operation depends on it.
#[track_caller]
fn check(old: &str, new: &str, expected: &str) {
    let describe = |(name, cost): (String, std::collections::BTreeMap<String, u8>)| {
        let lost = SCHEMES.iter().filter(|(_, bit)| cost.get("run").is_some_and(|schemes| schemes & bit != 0));
        lost.fold(name, |text, (scheme, _)| text + " " + scheme).replace("bfv ckks bgv", "all")
    };
    assert_eq!(Vec::from_iter(fork(old, new).1.into_iter().map(describe)).join(", "), expected);
}

#[test]
fn layout_comments_and_access_are_no_change() {
    check("return 881;", "return /* bits */\r\n881 ;", "");
    check("friend class Builder;", "friend class Builder; friend class New; public:", "");
}

#[test]
fn a_change_costs_whatever_reaches_it() {
    check("round(0.5)", "floor(0.5)", "E::run all");
    check("times + bias", "times - bias", "scaled all");
    check("times = 2", "times = 3", "scaled all");
    check("bias = 7", "bias = 8", "bias all");
    check("SHIFT 3", "SHIFT 4", "SHIFT all");
    check("#ifdef WIDE", "#ifndef WIDE", "WORD all");
    check("return 80", "return 81", "Step::operator* all");
    check("return 120", "return 121", "Hash::refill all");
    check("return size_", "return 0", "Operand::size all");
}

#[test]
fn a_change_elsewhere_is_listed_and_costs_nothing() {
    check("return 1;", "return 2;", "unused");
    check("return 70", "return 71", "Other::size");
    check("generator_ = 3", "generator_ = 5", "Tool::generator_");
    check("return 881", "return 1792", "limit");
    check("size_ = 60", "size_ = 61", "Operand::load");
}

#[test]
fn a_table_depends_on_all_that_may_write_it() {
    check("seed + 90", "seed + 91", "Tool::fill all");
    check("fill(100)", "fill(101)", "Tool::Tool all");
    check("+= 110", "+= 111", "Builder::build all");
    check("int table_;", "int table_; void reset() { table_ = 0; }", "Tool::reset all");
    check("int table_;", "int table_; int twice() const { return 2 * table_; }", "");
}

/// What a function that is not const, and that has this body, costs the operation.
#[track_caller]
fn check_use(body: &str, expected: &str) {
    check("int table_;", &format!("int table_; void added(int i) {{ {body} }}"), expected);
}

#[test]
fn a_function_that_only_reads_a_table_is_no_writer() {
    for body in [
        "look(size(i, 2), roots_.get());",
        "look(this->table_, nullptr);",
        "out[roots_[i]] = 1;",
        "out[static_cast<std::size_t>(roots_[i])] = 1;",
        "for (i = 0; i < table_; i++) {}",
        "if (table_ != i) { i = table_ / 2 + 3 * table_; }",
        "roots_.get();",
    ] {
        check_use(body, "");
    }
}

#[test]
fn any_other_use_of_a_table_may_write_it() {
    for body in [
        "change(1, roots_.get());",
        "unknown(roots_.get());",
        "look(pair<int, int>().first, roots_.get());",
        "roots_.clear();",
        "roots_.unknown();",
        "roots_[i] = 1;",
        "if (i) *roots_.get() = 1;",
        "int *second = roots_.get() + 1;",
        "int &first = *roots_.get();",
        "int &same = table_;",
        "change(1, &table_);",
        "static_cast<int &>(table_) = 1;",
        "i = i < table_++;",
        "i = --table_ < i;",
        "table_ <<= 1;",
        "table_ *= 2;",
        "stream >> table_;",
        "for (int &root : roots_) {}",
        "look(table_, nullptr); table_ = 1;",
    ] {
        check_use(body, "Tool::added all");
    }
}

#[test]
fn only_the_schemes_that_run_a_change_lose() {
    check("return 10;", "return 11;", "for_bfv bfv");
    check("return 20", "return 21", "for_ckks bfv ckks");
    check("return 30", "return 31", "for_bgv bgv");
}

#[test]
fn added_code_is_harmless_unless_official_code_can_end_up_in_it() {
    let add = |code: &str, expected| check("constexpr int bias", &format!("{code}\nconstexpr int bias"), expected);
    add("int extra() { return scaled(1); } int x; class New { int size() const { return 0; } };", "");
    add("class Mine : public Source { int refill() override { return 0; } };", "");
    add("int scaled(long a, int b, int c) { return 0; } bool operator<(Operand, Operand) { return true; }", "");
    check("int size_ = 0;", "int size_ = 0; Operand(int, int) {} int table() const { return 0; }", "");
    add("int scaled(long value) { return 0; }", "scaled all");
    add("double round(double value) { return value; }", "round all");
    add("#define use(...)", "use all");
    add("#define WIDE", "WIDE all");
    add("complex operator*(complex a, complex b) { return a; }", "operator* all");
    check("int size_ = 0;", "int size_ = 0; ~Operand() {}", "");
    check("class Step {", "class Step { ~Step() {}", "Step::~Step all");
}

#[test]
fn a_removed_definition_counts_as_changed() {
    check("int exact(WORD value) { return 40; }", "", "exact all");
    check("#define WORD long", "", "WORD all");
}

#[test]
fn any_way_around_the_storage_hooks_costs_everything() {
    check("int *data_;", "int *data_; int *raw() { return data_; }", "Array::raw all");
    check("int size_ = 0;", "int size_ = 0; int *raw() { return data_.data_; }", "Operand::raw all");
}

#[test]
fn a_hook_gives_way_unless_it_is_always_right() {
    let (unchanged, changed) = (fork("return 1;", "return 2;").0, fork("bias = 7", "bias = 8").0);
    let has =
        |text: &str| ["// vouches", "ChangedScope", "// counts", "run, 0)", "run, 14)"].map(|part| text.contains(part));
    assert_eq!(has(&unchanged), [true, false, true, true, false]);
    assert_eq!(has(&changed), [false, true, true, false, true]);
}

#[test]
fn changed_code_that_can_store_a_pointer_runs_as_the_programs_does() {
    let keeps = |new: &str| {
        let text = fork("int for_bfv() { return 10; }", new).0;
        assert!(text.contains("run, 2)") || text.contains("run, 130)"), "{text}");
        text.contains("run, 130)")
    };
    assert!(!keeps("int for_bfv() { return 11; }"));
    assert!(!keeps("int *unused_pointer; constexpr int more = 1; int for_bfv() { return more; }"));
    assert!(!keeps("int calls; int for_bfv() { return ++calls; }"));
    assert!(keeps("using Place = int *; Place last; int for_bfv() { last = words(); return 10; }"));
    assert!(keeps("int for_bfv() { static int *last; return 10; }"));
    assert!(keeps("int *last; void keep() { last = words(); } int for_bfv() { keep(); return 10; }"));
    assert!(fork("return (value", "static int *last; return (value").0.contains("Caller::keeping"));
}

#[test]
fn a_guard_is_left_out_only_for_a_change_that_it_names() {
    assert!(fork("bias = 7", "bias = 8").0.contains("// guards"));
    assert!(!fork("return 1;", "return 2;").0.contains("// guards"));
}
