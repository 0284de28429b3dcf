//! The residual program, which is what specialising leaves for the GPU to run, and its printing as PTX.

use std::fmt::{self, Write};

use super::template::{CLASSES, Piece, Statement, Template};

/// A register of the specialised kernel: an index into [`Residue::classes`].
pub(super) type Name = usize;
/// A label of the specialised kernel, numbered from zero.
pub(super) type Label = usize;
/// A predicate, and the value at which it lets a line run.
pub(super) type Guard = Option<(Name, bool)>;

pub(super) enum Line<'a> {
    Label(Label),
    Branch(Guard, Label),
    /// A statement of the template, with a name for each of its registers.
    Statement(Guard, &'a Statement<'a>, Vec<Name>),
    Move(Name, Value<'a>),
}

pub(super) enum Value<'a> {
    Name(Name),
    Number(i64),
    Text(&'a str),
}

#[derive(Default)]
pub(super) struct Residue<'a> {
    pub(super) lines: Vec<Line<'a>>,
    /// Each name's index into [`CLASSES`].
    pub(super) classes: Vec<usize>,
    pub(super) labels: usize,
}

impl Line<'_> {
    /// The registers that the line writes. A line that writes none is kept for its side effect; one that writes some is
    /// taken to have no side effect.
    fn results(&self) -> &[Name] {
        match self {
            Self::Statement(_, statement, names) => &names[..statement.results],
            Self::Move(name, _) => std::slice::from_ref(name),
            _ => &[],
        }
    }

    fn inputs(&self) -> impl Iterator<Item = Name> {
        let (guard, names) = match self {
            Self::Branch(guard, _) => (*guard, &[][..]),
            Self::Statement(guard, statement, names) => (*guard, &names[statement.results..]),
            Self::Move(_, Value::Name(name)) => (None, std::slice::from_ref(name)),
            _ => (None, &[][..]),
        };
        guard.map(|it| it.0).into_iter().chain(names.iter().copied())
    }
}

impl Residue<'_> {
    /// Eliminates dead code. Keeps the lines with side effects, the lines that they depend on, and the branch targets.
    pub(super) fn drop_unused(&mut self) {
        let mut writers = vec![Vec::new(); self.classes.len()];
        for (at, line) in self.lines.iter().enumerate() {
            line.results().iter().for_each(|&name| writers[name].push(at));
        }
        let has_effect = |&at: &usize| match (&self.lines[at], self.lines.get(at + 1)) {
            (Line::Label(_), _) => false,
            (Line::Branch(_, to), Some(Line::Label(next))) => to != next,
            (line, _) => line.results().is_empty(),
        };
        let mut pending: Vec<_> = (0..self.lines.len()).filter(has_effect).collect();
        let (mut is_needed, mut is_target) =
            (vec![false; self.lines.len()], vec![false; self.labels]);
        while let Some(at) = pending.pop() {
            is_needed[at] = true;
            self.lines[at].inputs().for_each(|name| pending.append(&mut writers[name]));
            if let Line::Branch(_, label) = self.lines[at] {
                is_target[label] = true;
            }
        }
        let mut is_needed = is_needed.into_iter();
        self.lines.retain(|line| match (line, is_needed.next()) {
            (Line::Label(label), _) => is_target[*label],
            (_, is_needed) => is_needed == Some(true),
        });
    }

    pub(super) fn print(&self, template: &Template<'_>, choices: &[i32]) -> String {
        let mut text = String::new();
        self.write(&mut text, template, choices).expect("a string takes any text");
        text
    }

    fn write(&self, text: &mut String, template: &Template<'_>, choices: &[i32]) -> fmt::Result {
        text.push_str("//");
        choices.iter().try_for_each(|choice| write!(text, " {choice}"))?;
        // The first two choices are a `GpuChoices`.
        for line in &template.header {
            match line.split(' ').next() {
                Some(".target") => write!(text, "\n.target sm_{}", choices[0]),
                Some(".minnctapersm") if choices[1] == 0 => Ok(()),
                Some(".minnctapersm") => write!(text, "\n.minnctapersm {}", choices[1]),
                _ => write!(text, "\n{line}"),
            }?;
        }
        text.push_str("\n{\n");

        let lines = &self.lines;
        let (mut numbers, mut counts) = (vec![None; self.classes.len()], [0; CLASSES.len()]);
        for name in
            lines.iter().flat_map(|line| line.inputs().chain(line.results().iter().copied()))
        {
            numbers[name].get_or_insert_with(|| {
                counts[self.classes[name]] += 1;
                counts[self.classes[name]]
            });
        }
        for ((prefix, kind), count) in CLASSES.into_iter().zip(counts) {
            writeln!(text, ".reg .{kind} {prefix}<{}>;", count + 1)?;
        }
        let register = |text: &mut String, name: Name| {
            write!(text, "{}{}", CLASSES[self.classes[name]].0, numbers[name].unwrap_or(0))
        };
        for line in lines {
            if let Line::Branch(Some((name, when)), _) | Line::Statement(Some((name, when)), ..) =
                line
            {
                text.push_str(if *when { "@" } else { "@!" });
                register(text, *name)?;
                text.push(' ');
            }
            match line {
                Line::Label(label) => write!(text, "$L{label}:")?,
                Line::Branch(_, label) => write!(text, "bra $L{label};")?,
                Line::Statement(_, statement, names) => {
                    text.push_str(statement.operation);
                    let mut names = names.iter();
                    for piece in &statement.pieces {
                        match piece {
                            Piece::Text(piece) => text.push_str(piece),
                            Piece::Register(_) => register(text, *names.next().ok_or(fmt::Error)?)?,
                        }
                    }
                }
                Line::Move(name, value) => {
                    // A float's bits may come from a word's register, or be given as a whole number.
                    let kind = CLASSES[self.classes[*name]].1;
                    let is_literal = matches!(value, Value::Text(_));
                    write!(
                        text,
                        "mov.{} ",
                        if is_literal { kind.into() } else { kind.replace('f', "b") }
                    )?;
                    register(text, *name)?;
                    text.push_str(", ");
                    match value {
                        Value::Name(name) => register(text, *name)?,
                        Value::Number(number) => write!(text, "{number}")?,
                        Value::Text(literal) => text.push_str(literal),
                    }
                    text.push(';');
                }
            }
            text.push('\n');
        }
        writeln!(text, "}}")
    }
}
