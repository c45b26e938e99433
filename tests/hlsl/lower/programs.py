"""Writes random programs twice over: in HLSL, and in Python as an independent reference.

They compute on uints, so that the two must agree exactly. In Python every variable is a list.
"""

import random
from typing import NamedTuple

_OPERATORS = ("+", "-", "*", "&", "|", "^")
_COMPARISONS = ("<", "<=", "==", "!=", ">")
_SIZES = (0, 0, 0, 3, 4, 7)  # A scalar, vectors, and an array that is long enough to be addressed.
_MASK = "& 0xFFFFFFFF"


class Code(NamedTuple):
    hlsl: str
    python: str


def _indent(text):
    return "".join(f"    {line}\n" for line in text.splitlines() or ["pass"])


def _declaration(name, size):
    return f"uint {name}[{size}]" if size > 4 else f"uint{size or ''} {name}"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = []  # Each one's name, and its parameters' directions and sizes.
        self.variables = {}
        self.counters = set()
        self.names = 0

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def program(self):
        """The HLSL of a kernel, and a Python function that gives one thread's result."""
        parts = [self.function(self.random.choices(_SIZES, k=2)) for _ in range(3)]
        parts.append(self.function([0], directions=["in"]))
        entry = self.functions[-1][0]
        hlsl = "static uint g;\nRWStructuredBuffer<uint> result;\n" + "".join(p.hlsl for p in parts)
        hlsl += "[numthreads(16, 1, 1)] void main(uint id : SV_DispatchThreadID)\n"
        hlsl += f"{{ uint r = {entry}(id); result[id] = r + g; }}\n"
        namespace = {}
        exec("".join(part.python for part in parts), namespace)

        def reference(thread):
            namespace["g"] = [0]
            return (namespace[entry]([thread]) + namespace["g"][0]) & 0xFFFFFFFF

        return hlsl, reference

    def function(self, sizes, directions=None):
        name, names = self.name(), [self.name() for _ in sizes]
        directions = directions or self.random.choices(("in", "inout"), k=len(sizes))
        self.variables = {"g": 0} | dict(zip(names, sizes, strict=True))
        statements = [self.statement(3, in_loop=False) for _ in range(5)]
        leaves = [(v, i) for v, size in self.variables.items() for i in range(size or 1)]
        total = Code(
            " + ".join(f"{v}[{i}] * {2 * i + 3}" if self.variables[v] else v for v, i in leaves),
            " + ".join(f"{v}[{i}] * {2 * i + 3 if self.variables[v] else 1}" for v, i in leaves),
        )
        self.functions.append((name, list(zip(directions, sizes, strict=True))))
        parameters = map("{} {}".format, directions, map(_declaration, names, sizes))
        hlsl = "".join(s.hlsl for s in statements) + f"return {total.hlsl};\n"
        python = "".join(s.python for s in statements) + f"return ({total.python}) {_MASK}"
        return Code(
            f"uint {name}({', '.join(parameters)}) {{\n{hlsl}}}\n",
            f"def {name}({', '.join(names)}):\n{_indent(python)}",
        )

    def place(self, depth, writable=False):
        name = self.random.choice(
            [v for v in self.variables if not writable or v not in self.counters]
        )
        size = self.variables[name]
        if not size:
            return Code(name, f"{name}[0]")
        index = self.expression(depth - 1)
        return Code(f"{name}[({index.hlsl}) % {size}]", f"{name}[({index.python}) % {size}]")

    def expression(self, depth=3):
        kind = self.random.random()
        if depth < 0 or kind < 0.15:
            number = self.random.choice((0, 1, 2, 3, 5, 17, 0xFFFFFFFF, 2654435761))
            return Code(f"{number}u", str(number))
        if depth == 0 or kind < 0.5:
            return self.place(depth)
        a, b = self.expression(depth - 1), self.expression(depth - 1)
        if kind < 0.6:
            test = self.condition(depth - 1)
            return Code(
                f"({test.hlsl} ? {a.hlsl} : {b.hlsl})",
                f"({a.python} if {test.python} else {b.python})",
            )
        operator = self.random.choice(_OPERATORS)
        return Code(
            f"({a.hlsl} {operator} {b.hlsl})", f"(({a.python} {operator} {b.python}) {_MASK})"
        )

    def condition(self, depth=2):
        if depth > 0 and self.random.random() < 0.25:
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            hlsl, python = self.random.choice((("&&", "and"), ("||", "or")))
            return Code(f"({a.hlsl} {hlsl} {b.hlsl})", f"({a.python} {python} {b.python})")
        value, comparison = self.place(depth), self.random.choice(_COMPARISONS)
        return Code(f"({value.hlsl} % 3 {comparison} 1)", f"({value.python} % 3 {comparison} 1)")

    def block(self, depth, in_loop):
        outer = dict(self.variables)
        statements = [self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]
        self.variables = outer
        hlsl, python = ("".join(texts) for texts in zip(*statements, strict=True))
        return Code(f"{{\n{hlsl}}}\n", _indent(python))

    def statement(self, depth, in_loop):
        makers = [self.declare, self.assign, self.assign, self.call, self.jump]
        makers += [self.branch, self.loop, self.switch] * (depth > 0)
        return self.random.choice(makers)(depth - 1, in_loop)

    def declare(self, depth, in_loop):
        name, size = self.name(), self.random.choice(_SIZES)
        hlsl, python = map(
            ", ".join, zip(*(self.expression(1) for _ in range(size or 1)), strict=True)
        )
        self.variables[name] = size
        return Code(f"{_declaration(name, size)} = {{{hlsl}}};\n", f"{name} = [{python}]\n")

    def assign(self, depth, in_loop):
        target, value = self.place(2, writable=True), self.expression()
        operator = self.random.choice(("", *_OPERATORS))
        python = (
            f"({target.python} {operator} {value.python}) {_MASK}" if operator else value.python
        )
        return Code(f"{target.hlsl} {operator}= {value.hlsl};\n", f"{target.python} = {python}\n")

    def call(self, depth, in_loop):
        name, parameters = self.random.choice(self.functions or [(None, [("in", -1)])])
        names = []
        for _, size in parameters:
            fitting = [v for v, s in self.variables.items() if s == size]
            fitting = [v for v in fitting if v not in self.counters and v not in names]
            if not fitting:
                return self.assign(depth, in_loop)
            names.append(self.random.choice(fitting))
        result = self.name()
        python = (
            f"copies = [list(x) for x in ({', '.join(names)},)]\n{result} = [{name}(*copies)]\n"
        )
        for i, (direction, _) in enumerate(parameters):
            python += f"{names[i]}[:] = copies[{i}]\n" * (direction == "inout")
        self.variables[result] = 0
        return Code(f"uint {result} = {name}({', '.join(names)});\n", python)

    def jump(self, depth, in_loop):
        test, value = self.condition(), self.expression(1)
        jumps = [Code(f"return {value.hlsl}", f"return {value.python}")] * (depth < 2)
        jumps += [Code(word, word) for word in ("break", "continue")] * in_loop
        if not jumps:
            return self.assign(depth, in_loop)
        jump = self.random.choice(jumps)
        return Code(f"if {test.hlsl} {jump.hlsl};\n", f"if {test.python}: {jump.python}\n")

    def branch(self, depth, in_loop):
        test, then, otherwise = (
            self.condition(),
            self.block(depth, in_loop),
            self.block(depth, in_loop),
        )
        return Code(
            f"if {test.hlsl} {then.hlsl} else {otherwise.hlsl}",
            f"if {test.python}:\n{then.python}else:\n{otherwise.python}",
        )

    def loop(self, depth, in_loop):
        counter, limit = self.name(), self.expression(1)
        self.variables[counter] = 0
        self.counters.add(counter)
        body = self.block(depth, in_loop=True)
        del self.variables[counter]
        return Code(
            f"for (uint {counter} = 0; {counter} < {limit.hlsl} % 4; {counter}++) {body.hlsl}",
            f"for {counter} in ([n] for n in range(4)):\n"
            f"    if {counter}[0] >= {limit.python} % 4: break\n{body.python}",
        )

    def switch(self, depth, in_loop):
        selector, at = self.place(1), self.name()
        hlsl, python = (
            f"switch ({selector.hlsl} % 4) {{\n",
            f"{at} = min({selector.python} % 4, 2)\n",
        )
        for number, label in enumerate(("case 0", "case 1", "default")):
            body, falls = self.block(depth, in_loop=False), self.random.random() < 0.4
            hlsl += f"{label}: {body.hlsl}{'' if falls else 'break;'}\n"
            python += f"if {at} == {number}:\n{body.python}    {at} += {int(falls)}\n"
        return Code(hlsl + "}\n", python)
