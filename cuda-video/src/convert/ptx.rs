//! Puts numbers in place of the `SPEC_` names in PTX, and leaves out the code that they rule out.
//!
//! The driver's compiler would drop that code too, but reading it takes most of its time.

use std::collections::HashMap;

const PREFIX: &str = "SPEC_";

/// PTX as `cargo xtask regenerate-kernels` writes it: one entry, and one statement to a line.
pub(super) struct Template<'a> {
    lines: Vec<&'a str>,
    labels: HashMap<&'a str, usize>,
    /// How many lines may write each register.
    writers: HashMap<&'a str, usize>,
}

struct Instruction<'a> {
    /// The predicate's register, and the value at which it lets this run.
    guard: Option<(&'a str, bool)>,
    operation: &'a str,
    operands: &'a str,
}

impl<'a> Instruction<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = line.strip_suffix(';')?;
        let (guard, line) = match line.strip_prefix('@').and_then(|it| it.split_once(' ')) {
            Some((guard, rest)) => {
                (Some((guard.trim_start_matches('!'), !guard.starts_with('!'))), rest)
            }
            None => (None, line),
        };
        let (operation, operands) = line.split_once(' ').unwrap_or((line, ""));
        Some(Self { guard, operation, operands })
    }
}

impl<'a> Template<'a> {
    pub(super) fn new(ptx: &'a str) -> Self {
        let lines: Vec<_> = ptx.lines().collect();
        let labels =
            lines.iter().zip(0..).filter_map(|(line, at)| Some((line.strip_suffix(':')?, at)));
        let mut writers = HashMap::new();
        for line in &lines {
            // Every register of inline assembly in braces is taken to be written.
            let written =
                Instruction::parse(line).map_or(*line, |Instruction { operands, .. }| {
                    operands
                        .split(if operands.starts_with('{') { '}' } else { ',' })
                        .next()
                        .unwrap_or_default()
                });
            for word in written.split(|it: char| it != '%' && !it.is_ascii_alphanumeric()) {
                *writers.entry(word).or_default() += 1;
            }
        }
        Self { labels: labels.collect(), lines, writers }
    }

    /// None if a name has no value. The first line lists the values, for a reader of the driver's log or
    /// of a profile.
    pub(super) fn specialise(&self, values: &[(String, i32)]) -> Option<String> {
        let value_of = |name: &str| values.iter().find(|it| it.0 == name).map(|it| it.1);
        let mut text: String =
            values.iter().map(|(name, value)| format!(" {PREFIX}{name}={value}")).collect();
        text = format!("//{text}\n");
        for line in self.reachable(value_of).into_iter().flatten() {
            match line.split_once(PREFIX) {
                Some((before, rest)) => {
                    let (name, after) = rest.split_at(rest.find(';').unwrap_or(rest.len()));
                    text.extend([before, &value_of(name)?.to_string(), after]);
                }
                None => text += line,
            }
            text.push('\n');
        }
        Some(text)
    }

    /// Follows each way through the code. A register with one writer is written before it is read on
    /// every way, so its value is known by then if it can be.
    fn reachable(&self, value_of: impl Fn(&str) -> Option<i32>) -> Vec<Option<&'a str>> {
        let (mut kept, mut seen) = (vec![None; self.lines.len()], vec![false; self.lines.len()]);
        let mut known = HashMap::<&str, i32>::new();
        let mut pending = vec![self.lines.len() - 1, 0];
        while let Some(at) = pending.pop() {
            if at == seen.len() || std::mem::replace(&mut seen[at], true) {
                continue;
            }
            let line = self.lines[at];
            kept[at] = Some(line);
            let Some(Instruction { guard, operation, operands }) = Instruction::parse(line) else {
                pending.push(at + 1);
                continue;
            };
            let runs = guard
                .map_or(Some(true), |(name, when)| known.get(name).map(|&it| (it != 0) == when));
            if guard.is_some() && runs.is_some() {
                kept[at] = line.split_once(' ').map(|it| it.1).filter(|_| runs == Some(true));
            }
            let is_branch = operation.starts_with("bra");
            if is_branch && runs != Some(false) {
                pending.push(self.labels[operands]);
            }
            if !(is_branch || operation == "ret") || runs != Some(true) {
                pending.push(at + 1);
            }

            let mut operands = operands.split(", ");
            if let Some(result) =
                operands.next().filter(|it| guard.is_none() && self.writers.get(it) == Some(&1))
            {
                let inputs = std::array::from_fn(|_| {
                    let operand = operands.next()?;
                    let literal = || operand.parse::<i64>().ok().map(|it| it as i32);
                    operand
                        .strip_prefix(PREFIX)
                        .map_or_else(|| known.get(operand).copied().or_else(literal), &value_of)
                });
                known.extend(evaluate(operation, inputs).map(|value| (result, value)));
            }
        }
        kept
    }
}

/// The result of the operations that the kernels' choices go through, where the known inputs decide it.
/// A predicate is 0 or 1.
fn evaluate(operation: &str, [a, b, c]: [Option<i32>; 3]) -> Option<i32> {
    let truth = |value: Option<i32>| value.map(|it| it != 0);
    let unsigned = |value: Option<i32>| value.map(i32::cast_unsigned);
    Some(match operation {
        "mov.u32" | "mov.b32" => a?,
        "mov.pred" => truth(a)?.into(),
        "not.pred" => (!truth(a)?).into(),
        "and.pred" | "and.b32" if a == Some(0) || b == Some(0) => 0,
        "or.pred" if a == Some(1) || b == Some(1) => 1,
        "and.pred" | "and.b32" => a? & b?,
        "or.pred" | "or.b32" => a? | b?,
        "xor.pred" | "xor.b32" => a? ^ b?,
        "add.s32" => a?.wrapping_add(b?),
        "sub.s32" => a?.wrapping_sub(b?),
        "mul.lo.s32" => a?.wrapping_mul(b?),
        "min.s32" => a?.min(b?),
        "max.s32" => a?.max(b?),
        "shl.b32" => a?.checked_shl(unsigned(b)?)?,
        "shr.s32" => a?.checked_shr(unsigned(b)?)?,
        "shr.u32" => unsigned(a)?.checked_shr(unsigned(b)?)?.cast_signed(),
        "selp.b32" | "selp.u32" => if truth(c)? { a } else { b }?,
        _ => {
            let (test, kind) = operation.strip_prefix("setp.")?.split_once('.')?;
            let order = match kind {
                "s32" | "b32" => a?.cmp(&b?),
                "u32" => unsigned(a)?.cmp(&unsigned(b)?),
                _ => return None,
            };
            i32::from(match test {
                "eq" => order.is_eq(),
                "ne" => order.is_ne(),
                "lt" => order.is_lt(),
                "le" => order.is_le(),
                "gt" => order.is_gt(),
                "ge" => order.is_ge(),
                _ => return None,
            })
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the two arms are left, after `setup` has written `%p1`.
    fn arms(setup: &str, value: i32) -> [bool; 2] {
        let ptx = format!(
            "{{\nmov.u32 %r1, SPEC_A;\n{setup}\n@%p1 bra $L1;\nno;\nbra.uni $L2;\n$L1:\nyes;\n$L2:\nret;\n}}"
        );
        let text = Template::new(&ptx).specialise(&[("A".to_owned(), value)]).unwrap();
        assert!(text.contains(&format!("mov.u32 %r1, {value};")) && text.ends_with("ret;\n}\n"));
        ["yes;", "no;"].map(|arm| text.contains(arm))
    }

    #[test]
    fn a_decided_branch_keeps_one_arm() {
        assert_eq!(arms("setp.lt.s32 %p1, %r1, 3;", -1), [true, false]);
        assert_eq!(arms("setp.lt.u32 %p1, %r1, 3;", -1), [false, true]);
        assert_eq!(arms("shr.u32 %r2, %r1, 28;\nsetp.eq.s32 %p1, %r2, 15;", -1), [true, false]);
        assert_eq!(arms("shr.s32 %r2, %r1, 28;\nsetp.eq.s32 %p1, %r2, -1;", -1), [true, false]);
        assert_eq!(arms("setp.eq.s32 %p2, %r1, 0;\nand.pred %p1, %p2, %p9;", 1), [false, true]);
    }

    #[test]
    fn what_may_vary_decides_nothing() {
        for writer in [
            "add.s32 %r1, %r1, 1;",
            "@%p7 mov.u32 %r1, 5;",
            "ld.shared.v2.u32 {%r8, %r1}, [%r9];",
            "{ .reg .pred p; @p ld.global.u8 %r1, [%rd1]; }",
        ] {
            assert_eq!(
                arms(&format!("{writer}\nsetp.eq.s32 %p1, %r1, 0;"), 0),
                [true; 2],
                "{writer}"
            );
        }
        assert_eq!(arms("setp.eq.s32 %p2, %r1, 0;\nand.pred %p1, %p2, %p9;", 0), [true; 2]);
    }
}
