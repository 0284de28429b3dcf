use super::Template;

/// The statements that are left of `body`. The first two choices are of the GPU, and `choice` is the third.
fn specialised(body: &str, choice: i32) -> Vec<String> {
    let ptx = format!(
        ".target sm_75\n.const .b8 choices[12];\n{{\nld.const.u32 %r1, [choices+8];\n{body}\nret;\n}}"
    );
    let text = Template::new(&ptx).specialise(&[90, 0, choice]);
    assert!(text.starts_with(&format!("// 90 0 {choice}\n.target sm_90\n{{\n")), "{text}");
    text.lines().filter(|line| !line.starts_with(['/', '.', '{', '}'])).map(str::to_owned).collect()
}

/// Which of a branch's two arms are left, after `setup` has written `%p1`.
fn arms(setup: &str, choice: i32) -> [bool; 2] {
    let left =
        specialised(&format!("{setup}\n@%p1 bra $A;\nno;\nbra.uni $B;\n$A:\nyes;\n$B:"), choice);
    ["yes;", "no;"].map(|arm| left.iter().any(|line| line == arm))
}

#[test]
fn a_decided_branch_keeps_one_arm() {
    assert_eq!(arms("setp.lt.s32 %p1, %r1, 3;", -1), [true, false]);
    assert_eq!(arms("setp.lt.u32 %p1, %r1, 3;", -1), [false, true]);
    assert_eq!(arms("shr.u32 %r2, %r1, 28;\nsetp.eq.s32 %p1, %r2, 15;", -1), [true, false]);
    assert_eq!(arms("shr.s32 %r2, %r1, 28;\nsetp.eq.s32 %p1, %r2, -1;", -1), [true, false]);
    assert_eq!(arms("shl.b32 %r2, %r1, 40;\nsetp.eq.s32 %p1, %r2, 0;", 1), [true, false]);
    assert_eq!(
        arms("cvt.u64.u32 %rd1, %r1;\nsetp.eq.s64 %p1, %rd1, 4294967295;", -1),
        [true, false]
    );
    assert_eq!(arms("mul.wide.s32 %rd1, %r1, 4;\nsetp.eq.s64 %p1, %rd1, -4;", -1), [true, false]);
    assert_eq!(arms("setp.eq.s32 %p2, %r1, 0;\nand.pred %p1, %p2, %p9;", 1), [false, true]);
}

#[test]
fn what_may_vary_decides_nothing() {
    for writer in [
        "@%p7 mov.u32 %r1, 5;",
        "ld.shared.v2.u32 {%r8, %r1}, [%r9];",
        "@%p7 bra $C;\nmov.u32 %r1, 5;\n$C:",
        "$C:\nadd.s32 %r1, %r1, 1;\n@%p7 bra $C;",
        // Here `%r1` changes only from the loop's second iteration on.
        "mov.u32 %r2, 0;\n$C:\nmov.u32 %r1, %r2;\nadd.s32 %r2, %r2, 1;\n@%p7 bra $C;",
    ] {
        assert_eq!(arms(&format!("{writer}\nsetp.eq.s32 %p1, %r1, 0;"), 0), [true; 2], "{writer}");
    }
    assert_eq!(arms("setp.eq.s32 %p2, %r1, 0;\nand.pred %p1, %p2, %p9;", 0), [true; 2]);
}

#[test]
fn ways_that_agree_keep_a_value_known() {
    assert_eq!(
        arms("@%p7 bra $C;\nmov.u32 %r1, 5;\n$C:\nsetp.eq.s32 %p1, %r1, 5;", 5),
        [true, false]
    );
}

/// `for (int i : unrolled(choice)) body`, with the counter in `%r2`.
fn unrolled(body: &str) -> String {
    format!(
        "spec.begin;\n$A:\nspec.index %r2;\nsetp.ge.s32 %p1, %r2, %r1;\n@%p1 bra $B;\n{body}\nspec.next;\nbra.uni $A;\n$B:\nspec.end;"
    )
}

#[test]
fn an_unrolled_loop_has_a_copy_for_each_turn_with_its_own_branches() {
    let body = unrolled("@%p7 bra $C;\nst.shared.u32 [0], %r2;\n$C:");
    assert_eq!(specialised(&body, 0), ["ret;"]);
    let left = specialised(&body, 3);
    let numbers: Vec<_> =
        left.iter().filter_map(|line| line.strip_prefix("mov.b32 ")?.split_once(", ")).collect();
    assert_eq!(numbers, [("%r1", "0;"), ("%r2", "1;"), ("%r3", "2;")]);
    for (turn, lines) in left.chunks_exact(4).enumerate() {
        assert_eq!(lines[1], format!("@%p1 bra {};", lines[3].trim_end_matches(':')));
        assert_eq!(lines[2], format!("st.shared.u32 [0], %r{};", turn + 1));
    }
}

#[test]
fn only_the_elements_that_are_read_take_registers() {
    let fill = unrolled("add.s32 %r4, %r3, %r2;\nld.shared.u32 %r5, [%r2];\nspec.set %r5, %r4;");
    let body = format!("spec.allocate %r3, 8;\n{fill}\nspec.get %r6, 2;\nst.shared.u32 [0], %r6;");
    assert_eq!(
        specialised(&body, 5),
        [
            "mov.b32 %r1, 2;",
            "ld.shared.u32 %r2, [%r1];",
            "mov.b32 %r3, %r2;",
            "mov.b32 %r4, %r3;",
            "st.shared.u32 [0], %r4;",
            "ret;"
        ]
    );
}

#[test]
#[should_panic = "do not decide an index"]
fn an_index_must_be_decided() {
    specialised("spec.allocate %r3, 8;\nspec.get %r6, %r9;", 0);
}

#[test]
#[should_panic = "do not end the loop"]
fn an_unrolled_loop_must_end() {
    specialised(&format!("ld.shared.u32 %r1, [0];\n{}", unrolled("")), 0);
}

#[test]
fn a_loop_carries_a_value_that_starts_undefined() {
    let left =
        specialised("$A:\nst.shared.u32 [0], %r2;\nld.shared.u32 %r2, [4];\n@%p7 bra $A;", 0);
    assert_eq!(left[1..3], ["st.shared.u32 [0], %r1;", "ld.shared.u32 %r1, [4];"]);
}
