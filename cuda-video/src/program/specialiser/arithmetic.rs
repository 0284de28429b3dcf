//! PTX's integer instructions, on values that may be unknown. A predicate is 0 or 1.

/// A type of integer.
#[derive(Clone, Copy)]
struct Type {
    bits: u32,
    is_signed: bool,
}

impl Type {
    fn named(name: &str) -> Option<Self> {
        match name.split_at_checked(1)? {
            ("p", "red") => Some(Self { bits: 1, is_signed: false }),
            (kind @ ("s" | "u" | "b"), bits) => {
                Some(Self { bits: bits.parse().ok()?, is_signed: kind == "s" })
            }
            _ => None,
        }
    }

    /// The number that a register's low bits stand for.
    fn read(self, bits: i64) -> i128 {
        let unused = 64 - self.bits;
        match self.is_signed {
            true => (bits << unused >> unused).into(),
            false => (bits.cast_unsigned() << unused >> unused).into(),
        }
    }
}

/// The bits of `operation`'s result, if the known inputs decide it.
pub(super) fn evaluate(operation: &str, inputs: [Option<i64>; 3]) -> Option<i64> {
    let (name, kind) = operation.rsplit_once('.')?;
    let kind = Type::named(kind)?;
    let [a, b, c] = inputs.map(|it| it.map(|bits| kind.read(bits)));
    let count = |index: usize| inputs[index].map(|it| (it as u32).min(kind.bits));
    let result = match name {
        "mov" => a?,
        "and" | "mul.lo" if a == Some(0) || b == Some(0) => 0,
        "or" if kind.bits == 1 && (a == Some(1) || b == Some(1)) => 1,
        "and" => a? & b?,
        "or" => a? | b?,
        "xor" => a? ^ b?,
        "not" => !a?,
        "neg" => -a?,
        "abs" => a?.abs(),
        "add" => a? + b?,
        "sub" => a? - b?,
        "mul.lo" => a?.wrapping_mul(b?),
        "mad.lo" => a?.wrapping_mul(b?).wrapping_add(c?),
        "mul.hi" => a?.wrapping_mul(b?) >> kind.bits,
        "mul.wide" => return Some((a? * b?) as i64),
        "div" => a?.checked_div(b?)?,
        "rem" => a?.checked_rem(b?)?,
        "min" => a?.min(b?),
        "max" => a?.max(b?),
        "shl" => a? << count(1)?,
        "shr" => a? >> count(1)?,
        "bfe" if !kind.is_signed => a? >> count(1)? & ((1 << count(2)?) - 1),
        "setp.eq" => (a? == b?).into(),
        "setp.ne" => (a? != b?).into(),
        "setp.lt" => (a? < b?).into(),
        "setp.le" => (a? <= b?).into(),
        "setp.gt" => (a? > b?).into(),
        "setp.ge" => (a? >= b?).into(),
        _ => return Some(Type::named(name.strip_prefix("cvt.")?)?.read(a? as i64) as i64),
    };
    Some(kind.read(result as i64) as i64)
}

/// Which of its first two inputs a `selp` or `slct` yields, if its third, `selector`, is known.
pub(super) fn selected(operation: &str, selector: Option<i64>) -> Option<usize> {
    match operation.split_once('.')? {
        ("selp", _) => Some(usize::from(selector? == 0)),
        ("slct", types) if types.ends_with(".s32") => Some(usize::from((selector? as i32) < 0)),
        _ => None,
    }
}

/// The value that a load of PTX type `kind` reads at `offset` bytes into the choices. Outside them it reads zero, as
/// NVRTC may hoist a load above the test that guards it.
pub(super) fn load(kind: &str, choices: &[i32], offset: i64) -> Option<i64> {
    let word = usize::try_from(offset / 4).ok().and_then(|index| choices.get(index));
    let kind = Type::named(kind).filter(|it| it.bits <= 32)?;
    Some(kind.read(i64::from(*word.unwrap_or(&0)) >> (8 * (offset & 3))) as i64)
}
