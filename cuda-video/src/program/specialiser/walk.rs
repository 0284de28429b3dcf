//! Follows every control-flow path through a template that the choices leave open, and emits the statements that cannot
//! be evaluated until the kernel runs.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::arithmetic;
use super::residue::{Guard, Label, Line, Name, Residue, Value};
use super::template::{Operand, Register, Statement, Template};

/// More copies than this mean that the choices do not end an unrolled loop.
const MAX_COPIES: usize = 1024;

/// A statement in one copy of the unrolled code. For each unrolled loop around it, outermost first, this holds the
/// index of the loop's `spec.begin` and its counter; last comes the statement's own index. Places sort in text order.
type Place = Vec<usize>;

/// Each variable's value on one path, if it is known.
type Known = Rc<Vec<Option<i64>>>;

/// For each label, by its statement's index, the variables whose values differ between the paths to it.
type Varying = HashMap<usize, Vec<usize>>;

/// Evaluates `template` for `choices`. A loop's head is reached before it is known which variables the loop changes, so
/// the walk is repeated until it reaches a fixed point.
pub(super) fn walk<'a>(template: &'a Template<'a>, choices: &'a [i32]) -> Residue<'a> {
    let mut varying = Varying::new();
    loop {
        let mut walk = Walk::new(template, choices, varying);
        walk.go_to(vec![0], Rc::new(vec![None; template.variables]));
        while let Some((place, label)) = walk.pending.pop_first() {
            walk.follow(place, label);
        }
        if !walk.has_learnt {
            return walk.residue;
        }
        varying = walk.varying;
    }
}

struct Walk<'a> {
    template: &'a Template<'a>,
    choices: &'a [i32],
    residue: Residue<'a>,
    /// The places still to be followed. Taking them in order finishes each copy of a loop's body before the next.
    pending: BTreeMap<Place, Label>,
    /// Each place that has been branched to, with its label and what is known there.
    reached: HashMap<Place, (Label, Known)>,
    varying: Varying,
    has_learnt: bool,
    /// Each template register's current name. A register that is not a variable gets a new name and value in each copy.
    names: Vec<Name>,
    values: Vec<Option<i64>>,
    /// Whether each register was read before it was written. A loop may carry such a value back, so it keeps its name.
    is_carried: Vec<bool>,
    /// The names of the elements of all the arrays of registers, each given at its first use.
    elements: Vec<Option<Name>>,
}

impl<'a> Walk<'a> {
    fn new(template: &'a Template<'a>, choices: &'a [i32], varying: Varying) -> Self {
        let classes: Vec<_> = template.registers.iter().map(|it| it.class).collect();
        Self {
            template,
            choices,
            names: (0..classes.len()).collect(),
            values: vec![None; classes.len()],
            is_carried: vec![false; classes.len()],
            residue: Residue { classes, ..Residue::default() },
            pending: BTreeMap::new(),
            reached: HashMap::new(),
            varying,
            has_learnt: false,
            elements: Vec::new(),
        }
    }

    /// Records a branch to `place`, and returns its label. A variable stays known there only if all paths agree on it.
    fn go_to(&mut self, place: Place, mut known: Known) -> Label {
        let at = place[place.len() - 1];
        for &variable in self.varying.get(&at).into_iter().flatten() {
            Rc::make_mut(&mut known)[variable] = None;
        }
        let Some((label, agreed)) = self.reached.get_mut(&place) else {
            let label = self.residue.labels;
            self.residue.labels += 1;
            self.pending.insert(place.clone(), label);
            self.reached.insert(place, (label, known));
            return label;
        };
        let is_pending = self.pending.contains_key(&place);
        for (variable, value) in known.iter().enumerate() {
            if agreed[variable].is_some() && agreed[variable] != *value {
                Rc::make_mut(agreed)[variable] = None;
                if !is_pending {
                    self.varying.entry(at).or_default().push(variable);
                    self.has_learnt = true;
                }
            }
        }
        *label
    }

    /// Evaluates the statements from `place` to the next label, or to the end of the path.
    fn follow(&mut self, mut place: Place, label: Label) {
        let mut known = Rc::clone(&self.reached[&place].1);
        self.residue.lines.push(Line::Label(label));
        let start = place.pop().unwrap_or_default();
        let mut loops = place;
        let template = self.template;
        for (at, statement) in template.statements.iter().enumerate().skip(start) {
            let guard = match statement.guard.map(|(it, when)| (it, when, self.value(it, &known))) {
                Some((_, when, Some(value))) if (value != 0) != when => continue,
                Some((register, when, None)) => Some((self.names[register], when)),
                _ => None,
            };
            for register in
                statement.registers().skip(statement.results).chain(statement.guard.map(|it| it.0))
            {
                self.is_carried[register] |= self.names[register] == register;
            }
            let mut branch = |to| {
                let label = self.go_to([&loops[..], &[to]].concat(), Rc::clone(&known));
                self.residue.lines.push(Line::Branch(guard, label));
            };
            match (statement.operation, &statement.operands[..]) {
                _ if statement.label().is_some() && at == start => {}
                _ if statement.label().is_some() => return branch(at),
                ("bra" | "bra.uni", [Operand::Other(label)]) => branch(template.labels[label]),
                ("spec.begin", _) => loops.extend([at, 0]),
                ("spec.next", _) => {
                    let counter = loops.last_mut().expect("a loop has begun");
                    *counter += 1;
                    assert!(
                        *counter < MAX_COPIES,
                        "the choices do not end the loop at statement {at}"
                    );
                }
                ("spec.end", _) => loops.truncate(loops.len() - 2),
                _ => self.execute(statement, guard, loops.last().copied(), &mut known),
            }
            if guard.is_none() && matches!(statement.operation, "bra" | "bra.uni" | "ret") {
                return;
            }
        }
    }

    /// Evaluates one statement, or leaves it to the GPU. `counter` is the innermost unrolled loop's.
    fn execute(
        &mut self,
        statement: &'a Statement<'a>,
        guard: Guard,
        counter: Option<usize>,
        known: &mut Known,
    ) {
        let (operation, operands) = (statement.operation, &statement.operands[..]);
        let inputs = std::array::from_fn(|index| match *operands.get(1 + index)? {
            Operand::Register(register) => self.value(register, known),
            Operand::Number(number) => Some(number),
            Operand::Address(base, offset) => {
                Some(base.map_or(Some(0), |it| self.value(it, known))?.wrapping_add(offset))
            }
            Operand::Other(_) => None,
        });
        let index = || {
            inputs[0].unwrap_or_else(|| panic!("the choices do not decide an index of {operation}"))
        };
        let Some(&Operand::Register(result)) = operands.first().filter(|_| guard.is_none()) else {
            return self.leave(statement, guard, known);
        };
        let value = match operation {
            "spec.index" => Value::Number(counter.expect("a loop has begun") as i64),
            "spec.allocate" => {
                let first = self.elements.len();
                self.elements.resize(first + index() as usize, None);
                Value::Number(first as i64)
            }
            "spec.get" => Value::Name(self.element(index(), result)),
            "spec.set" => {
                let element = self.element(index(), result);
                return self
                    .residue
                    .lines
                    .push(Line::Move(element, Value::Name(self.names[result])));
            }
            _ => match self.simplify(statement, inputs) {
                Some(value) => value,
                None => return self.leave(statement, guard, known),
            },
        };
        let number = if let Value::Number(number) = value { Some(number) } else { None };
        let name = self.write(result, number, known);
        self.residue.lines.push(Line::Move(name, value));
    }

    /// The result of one of PTX's own instructions, if it is a number or one of the inputs.
    fn simplify(&self, statement: &Statement<'a>, inputs: [Option<i64>; 3]) -> Option<Value<'a>> {
        if let Some(kind) = statement.operation.strip_prefix("ld.const.") {
            let choice = inputs[0].and_then(|offset| arithmetic::load(kind, self.choices, offset));
            return Some(Value::Number(
                choice.expect("the choices decide which of their words is read"),
            ));
        }
        let Some(which) = arithmetic::selected(statement.operation, inputs[2]) else {
            return arithmetic::evaluate(statement.operation, inputs).map(Value::Number);
        };
        match (inputs[which], statement.operands[1 + which]) {
            (Some(number), _) => Some(Value::Number(number)),
            (None, Operand::Register(register)) => Some(Value::Name(self.names[register])),
            (None, Operand::Other(literal)) => Some(Value::Text(literal)),
            _ => None,
        }
    }

    /// Leaves a statement to the GPU.
    fn leave(&mut self, statement: &'a Statement<'a>, guard: Guard, known: &mut Known) {
        let mut names: Vec<_> = statement.registers().map(|it| self.names[it]).collect();
        for (name, result) in names.iter_mut().zip(statement.registers()).take(statement.results) {
            *name = self.write(result, None, known);
        }
        self.residue.lines.push(Line::Statement(guard, statement, names));
    }

    fn value(&self, register: Register, known: &Known) -> Option<i64> {
        self.template.registers[register].variable.map_or(self.values[register], |it| known[it])
    }

    /// Records that `register` now holds `value`, or an unknown value, and returns the name to write to.
    fn write(&mut self, register: Register, value: Option<i64>, known: &mut Known) -> Name {
        match self.template.registers[register].variable {
            Some(variable) if known[variable] == value => {}
            Some(variable) => Rc::make_mut(known)[variable] = value,
            None if self.is_carried[register] => {}
            None => {
                (self.names[register], self.values[register]) = (self.new_name(register), value)
            }
        }
        self.names[register]
    }

    /// The name of an array's element, which is moved to or from `register`.
    fn element(&mut self, index: i64, register: Register) -> Name {
        let name = self.elements[index as usize].unwrap_or_else(|| self.new_name(register));
        *self.elements[index as usize].insert(name)
    }

    fn new_name(&mut self, like: Register) -> Name {
        self.residue.classes.push(self.template.registers[like].class);
        self.residue.classes.len() - 1
    }
}
