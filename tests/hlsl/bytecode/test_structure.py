import random
import re
from contextlib import suppress

import pytest

from hlsl.bytecode.dxil.structure import Edge, Graph, structure
from hlsl.bytecode.errors import BytecodeError

STEPS = 40


def structured(successors):
    """Block N calls `visit(N)`, and leaves by the edge that `way` then names."""
    graph = Graph(successors)
    statements = {
        n: [f"way = visit({n});", *["return;"] * (not successors[n])] for n in graph.order
    }
    edges = {
        block: [
            Edge(target, f"way == {n}" if n + 1 < len(targets) else "", (), f"way != {n}")
            for n, target in enumerate(targets)
        ]
        for block, targets in enumerate(successors)
    }
    return structure(graph, statements, edges)


def as_python(lines):
    depth = 1
    yield "def run(visit):"
    for line in lines:
        depth += (line == "{") - (line == "}")
        text = re.sub(r"^int |;$", "", line).replace("else if", "elif").replace("true", "True")
        text = re.sub(r"^((el)?if \(.*\)|else|while \(True\))", r"\1:", text)
        yield " " * depth + {"{": "pass", "}": ""}.get(text, text)


def random_graph(rng):
    count = rng.randint(2, 12)
    successors = []
    for block in range(count - 1):
        ahead = range(block + 1, count)
        successors.append(rng.sample(ahead, min(rng.choice((1, 2, 2, 3)), len(ahead))))
        if block and rng.random() < 0.35:
            successors[-1].insert(rng.randint(0, 1), rng.randint(1, block))
    return [*successors, []]


def path_through(successors, seed, run):
    rng, path = random.Random(seed), []

    def visit(block):
        path.append(block)
        if len(path) == STEPS:
            raise StopIteration
        return rng.randrange(len(successors[block]) or 1)

    with suppress(StopIteration):
        run(visit)
    return path


def test_structured_code_takes_the_same_path_as_the_graph():
    rng, tried = random.Random(1), 0
    for _ in range(1500):
        successors = random_graph(rng)
        try:
            lines = structured(successors)
        except BytecodeError:
            continue
        tried += 1
        scope = {}
        exec("\n".join(as_python(lines)), scope)

        def follow(visit, successors=successors):
            block = 0
            while (way := visit(block)) < len(successors[block]):
                block = successors[block][way]

        for seed in range(6):
            expected = path_through(successors, seed, follow)
            assert path_through(successors, seed, scope["run"]) == expected, successors
        assert sum("visit" in line for line in lines) == len(Graph(successors).order)
    assert tried > 500


def test_lanes_meet_again_after_a_loop_with_two_exits():
    lines = structured([[1], [3, 2], [4, 1], [5], [5], []])
    after_loop = lines[lines.index("if (next == 3)") :]
    assert "break;" not in after_loop
    assert after_loop[-3:] == ["}", "way = visit(5);", "return;"]


def test_a_loop_with_two_ways_in_is_refused():
    with pytest.raises(BytecodeError, match="more than one way in"):
        Graph([[1, 2], [2], [1, 3], []])
