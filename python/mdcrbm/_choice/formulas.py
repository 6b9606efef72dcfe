"""From the text of a formula to the postfix program that the core runs. No text is executed."""

import ast
import math
import numbers
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Self

import pyarrow as pa

from .. import _core
from .._base.errors import InputError, nearest
from .._columns.labels import Labels
from .._frames.arrow import NUMBER
from .._model.migrations import allow_empty_syntax_nodes

type Program = list[Any]

ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
ARGUMENTS = {"log": 1, "exp": 1, "sqrt": 1, "known": 1, "min": 2, "max": 2, "C": 1}
NOT: Program = [0, "=="]
QUOTED = re.compile(r"`([^`]+)`")


class Formula:
    """`role` says where the user wrote it, for messages."""

    def __new__(cls, *arguments: object) -> Self:
        if not arguments:  # as only a pickle of 0.2.0 calls it
            allow_empty_syntax_nodes()
        return super().__new__(cls)

    def __getnewargs__(self) -> tuple[str, str]:
        return self.text, self.role

    def __init__(self, source: object, role: str) -> None:
        if not isinstance(source, str | numbers.Real):
            raise InputError(f"{role} must be a number or a formula as text, not {source!r}.")
        self.text, self.role = str(source).strip(), role
        quoted = {f"_quoted_{i}": name for i, name in enumerate(QUOTED.findall(self.text))}
        placeholders = iter(quoted)
        try:
            plain = QUOTED.sub(lambda _: next(placeholders), self.text)
            self._tree = ast.parse(f"({plain})", mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            raise self._refusal(
                "Put a column name in `backticks` if it is no plain word."
            ) from None

        nodes = list(ast.walk(self._tree))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        for call in calls:
            self._check_call(call)
        functions = [call.func for call in calls]
        names = [node for node in nodes if isinstance(node, ast.Name) and node not in functions]
        for name in names:
            name.id = quoted.get(name.id, name.id)
        self.columns = list(dict.fromkeys(name.id for name in names))

        expanded = {_column(call.args[0]) for call in calls if _column(call.func) == "C"}
        if len(expanded) > 1 or None in expanded:
            raise self._refusal("C() takes the name of a column, and only one in a formula.")
        # The column whose labels each get a term of their own.
        self.expanded = next(iter(expanded), None)
        self.labelled = {name for name in [self.expanded, *map(_compared_with_text, nodes)] if name}

    def __str__(self) -> str:
        return f"{self.text!r} in {self.role}"

    def equated_with(self, column: str) -> list[str]:
        """The columns that it tests for being equal to this one."""
        pairs = [
            {_column(node.left), _column(node.comparators[0])}
            for node in ast.walk(self._tree)
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq)
        ]
        return [name for pair in pairs if column in pair for name in pair - {column} if name]

    def program(
        self,
        inputs: Mapping[str, Labels | None],
        state: int | None = None,
        steps: Mapping[str, Any] | None = None,
        identified: Collection[str] = (),
    ) -> Program:
        """`state` is the label that C() stands for.

        `steps` read the columns, by default from their positions among the inputs. The `identified`
        columns have the same labels, and are compared by those even where they spell numbers.
        """
        if self.expanded and state is None:
            raise self._refusal("C() belongs in utilities and traits. Compare with a label here.")
        steps = steps or {name: {"input": i} for i, name in enumerate(inputs)}
        return _Compiler(self._refusal, inputs, state, steps, identified).compile(self._tree)

    def _check_call(self, call: ast.Call) -> None:
        name = _column(call.func)
        if name not in ARGUMENTS:
            raise self._refusal(f"It calls an unknown function. {nearest(name, ARGUMENTS)}")
        if call.keywords or len(call.args) != ARGUMENTS[name]:
            raise self._refusal(f"{name}() takes {ARGUMENTS[name]} argument(s).")

    def _refusal(self, remedy: str) -> InputError:
        return InputError(f"Cannot use {self}. {remedy}")


def _column(node: ast.AST) -> str | None:
    return node.id if isinstance(node, ast.Name) else None


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _compared_with_text(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Compare):
        return None
    right = node.comparators[0]
    return _column(node.left) if any(map(_is_text, getattr(right, "elts", [right]))) else None


def _all_of(programs: list[Program]) -> Program:
    return [*programs[0], *(step for program in programs[1:] for step in [*program, "and"])]


def _any_of(programs: list[Program]) -> Program:
    return _all_of([program + NOT for program in programs]) + NOT


class _Compiler(NamedTuple):
    refusal: Callable[[str], InputError]
    inputs: Mapping[str, Labels | None]
    state: int | None
    steps: Mapping[str, Any]
    identified: Collection[str]

    def compile(self, node: ast.expr) -> Program:
        match node:
            case ast.Constant(value=int() | float() as value) if math.isfinite(value):
                return [float(value)]
            case ast.Name(id=name):
                return self._number(name)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return [*self.compile(left), *self.compile(right), ARITHMETIC[type(op)]]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return [*self.compile(operand), -1, "*"]
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.compile(operand) + NOT
            case ast.BoolOp(op=op, values=values):
                join = _all_of if isinstance(op, ast.And) else _any_of
                return join([self.compile(value) for value in values])
            case ast.Compare(left=left, ops=ops, comparators=rest):
                links = zip([left, *rest], ops, rest, strict=False)
                return _all_of([self._compare(*link) for link in links])
            case ast.Call(func=ast.Name(id="C"), args=[ast.Name(id=name)]):
                return [self.steps[name], self.state, "=="]
            case ast.Call(func=ast.Name(id="known"), args=[ast.Name(id=name)]):
                return [self.steps[name], "known"]
            case ast.Call(func=ast.Name(id=name), args=args):
                steps = [step for argument in args for step in self.compile(argument)]
                return steps + ([0.5, "**"] if name == "sqrt" else [name])
        raise self.refusal(
            f"{ast.unparse(node)} is not allowed: use + - * / **, comparisons, and, or, not."
        )

    def _number(self, name: str) -> Program:
        if (labels := self.inputs[name]) is None:
            return [self.steps[name]]
        # Another formula takes this column as labels, so each label's number is looked up.
        program: Program = [0]
        for state, label in enumerate(labels.labels):
            value = {"true": "1", "false": "0"}.get(label.lower(), label)
            if not re.match(NUMBER, value):
                raise self.refusal(f"{name!r} holds {label!r}. Use C({name}), or compare with ==.")
            program += [self.steps[name], state, "==", float(value), "*", "+"]
        return program

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Program:
        if isinstance(op, ast.In | ast.NotIn):
            if not (options := getattr(right, "elts", None)):
                raise self.refusal("After 'in', list the values in brackets.")
            program = _any_of([self._equal(left, option) for option in options])
        elif isinstance(op, ast.Eq | ast.NotEq):
            program = self._equal(left, right)
        elif isinstance(op, ast.Lt | ast.GtE):
            program = [*self.compile(left), *self.compile(right), "<"]
        elif isinstance(op, ast.Gt | ast.LtE):
            program = [*self.compile(right), *self.compile(left), "<"]
        else:
            raise self.refusal("Compare with == or !=, and find empty cells with known().")
        return program + (NOT if isinstance(op, ast.NotIn | ast.NotEq | ast.GtE | ast.LtE) else [])

    def _equal(self, left: ast.expr, right: ast.expr) -> Program:
        name, other = _column(left), _column(right)
        if name in self.identified and other in self.identified:
            return [self.steps[str(name)], self.steps[str(other)], "=="]
        is_label = _is_text(right) or (name in self.identified and isinstance(right, ast.Constant))
        if name is None or (labels := self.inputs[name]) is None or not is_label:
            return [*self.compile(left), *self.compile(right), "=="]
        label = ast.literal_eval(right)
        state = int(labels.encode(pa.array([label]), allow_unseen=True).states[0])
        if state == _core.UNKNOWN:
            raise self.refusal(f"No row has the label {label!r}. {nearest(label, labels.labels)}")
        return [self.steps[name], state, "=="]
