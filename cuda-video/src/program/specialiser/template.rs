//! Parses PTX as `cargo xtask regenerate-kernels` writes it: one entry, and one statement to a line.

use std::collections::HashMap;

/// The kinds of register, by what NVRTC calls them, and their types.
pub(super) const CLASSES: [(&str, &str); 6] =
    [("%p", "pred"), ("%rs", "b16"), ("%r", "b32"), ("%rd", "b64"), ("%f", "f32"), ("%fd", "f64")];

/// An index into [`Template::registers`].
pub(super) type Register = usize;

pub(crate) struct Template<'a> {
    /// The lines before the entry's first statement.
    pub(super) header: Vec<&'a str>,
    pub(super) statements: Vec<Statement<'a>>,
    pub(super) labels: HashMap<&'a str, usize>,
    pub(super) registers: Vec<RegisterInfo>,
    /// How many registers have several writers.
    pub(super) variables: usize,
}

pub(super) struct RegisterInfo {
    /// An index into [`CLASSES`].
    pub(super) class: usize,
    /// The register's index among the *variables*, the registers with several writers. NVRTC makes one wherever
    /// control-flow paths with different values meet.
    pub(super) variable: Option<usize>,
}

/// An instruction, a label, or a directive.
pub(super) struct Statement<'a> {
    /// The predicate, and the value at which it lets the statement run.
    pub(super) guard: Option<(Register, bool)>,
    pub(super) operation: &'a str,
    /// The rest of the line, cut at each register.
    pub(super) pieces: Vec<Piece<'a>>,
    /// The rest of the line, cut at each comma outside braces.
    pub(super) operands: Vec<Operand<'a>>,
    /// How many registers the statement writes. They come first among its registers.
    pub(super) results: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Register(Register),
}

#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Register(Register),
    Number(i64),
    /// An offset from a register, or from the start of the choices.
    Address(Option<Register>, i64),
    Other(&'a str),
}

/// The variable of the kernel that holds its choices. Its address counts as zero.
const CHOICES: &str = "choices";

impl<'a> Template<'a> {
    pub(crate) fn new(ptx: &'a str) -> Self {
        let mut lines = ptx.lines().filter(|line| !line.starts_with(".const "));
        let header = lines.by_ref().take_while(|line| *line != "{").collect();
        // The entry's closing brace.
        lines.next_back();
        let mut parser = Parser::default();
        let is_declaration = |line: &str| line.starts_with(".reg ") && line.ends_with(">;");
        let statements: Vec<_> =
            lines.filter(|line| !is_declaration(line)).map(|line| parser.statement(line)).collect();

        let (mut registers, mut variables) = (parser.registers, 0);
        let mut is_written = vec![false; registers.len()];
        for register in statements.iter().flat_map(|it| it.registers().take(it.results)) {
            if std::mem::replace(&mut is_written[register], true)
                && registers[register].variable.is_none()
            {
                registers[register].variable = Some(variables);
                variables += 1;
            }
        }
        let labels =
            statements.iter().zip(0..).filter_map(|(it, at)| Some((it.label()?, at))).collect();
        Self { header, statements, labels, registers, variables }
    }
}

impl<'a> Statement<'a> {
    pub(super) fn label(&self) -> Option<&'a str> {
        self.operation.strip_suffix(':')
    }

    pub(super) fn registers(&self) -> impl Iterator<Item = Register> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Register(register) => Some(*register),
            Piece::Text(_) => None,
        })
    }
}

#[derive(Default)]
struct Parser<'a> {
    numbers: HashMap<&'a str, Register>,
    registers: Vec<RegisterInfo>,
}

impl<'a> Parser<'a> {
    fn statement(&mut self, line: &'a str) -> Statement<'a> {
        let (guard, line) = match line.strip_prefix('@').and_then(|it| it.split_once(' ')) {
            Some((guard, rest)) => (
                self.register(guard.trim_start_matches('!'))
                    .map(|it| (it, !guard.starts_with('!'))),
                rest,
            ),
            None => (None, line),
        };
        let (operation, rest) = line.split_at(line.find([' ', ';']).unwrap_or(line.len()));
        let texts = operands(rest.trim_start().trim_end_matches(';'));
        let writes = !["bar", "spec.set"].iter().any(|it| operation.starts_with(it));
        let results = texts.first().filter(|it| writes && !it.starts_with('['));
        let results = results.map_or(0, |it| {
            self.pieces(it).iter().filter(|piece| matches!(piece, Piece::Register(_))).count()
        });
        let operands = texts.into_iter().map(|it| self.operand(it)).collect();
        Statement { guard, operation, pieces: self.pieces(rest), operands, results }
    }

    fn operand(&mut self, text: &'a str) -> Operand<'a> {
        let number = |text: &str| match text {
            CHOICES => Some(0),
            _ => text.parse::<i128>().ok().map(|it| it as i64),
        };
        let operand = match text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(address) => {
                let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
                let base = if base == CHOICES { Some(None) } else { self.register(base).map(Some) };
                base.zip(number(offset)).map(|(base, offset)| Operand::Address(base, offset))
            }
            None => self
                .register(text)
                .map(Operand::Register)
                .or_else(|| number(text).map(Operand::Number)),
        };
        operand.unwrap_or(Operand::Other(text))
    }

    fn pieces(&mut self, mut text: &'a str) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        while let Some(start) = text.find('%') {
            let name = text[start + 1..].find(|it: char| !it.is_ascii_alphanumeric());
            let end = name.map_or(text.len(), |len| start + 1 + len);
            match self.register(&text[start..end]) {
                Some(register) => {
                    pieces.extend([Piece::Text(&text[..start]), Piece::Register(register)])
                }
                None => pieces.push(Piece::Text(&text[..end])),
            }
            text = &text[end..];
        }
        pieces.push(Piece::Text(text));
        pieces
    }

    /// The index of the register `name`, assigned on first sight. None if it is no register, or a special one such as
    /// `%tid`.
    fn register(&mut self, name: &'a str) -> Option<Register> {
        let prefix = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let class = CLASSES.iter().position(|class| class.0 == prefix)?;
        Some(*self.numbers.entry(name).or_insert_with(|| {
            self.registers.push(RegisterInfo { class, variable: None });
            self.registers.len() - 1
        }))
    }
}

fn operands(text: &str) -> Vec<&str> {
    let mut in_braces = false;
    let is_separator = |it| {
        in_braces = it == '{' || in_braces && it != '}';
        it == ',' && !in_braces
    };
    text.split(is_separator).map(str::trim).filter(|it| !it.is_empty()).collect()
}
