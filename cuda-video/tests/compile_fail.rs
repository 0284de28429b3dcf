//! What the types forbid. Each file in `forbidden/` must fail to compile, for the reason beside it.

#[test]
fn hazards_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/forbidden/*.rs");
}
