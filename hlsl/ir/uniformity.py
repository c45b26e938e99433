"""Finds what is the same in every active lane, so that it can be computed once and branched on."""

from dataclasses import field
from typing import TypeAlias

from hlsl.classes import dataclass
from hlsl.ir.nodes import Block, Exit, Function, If, Loop, Node, Region, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import IRError, Port, Signature

Varying: TypeAlias = set[Value | Variable | Block | Exit]


@dataclass
class Uniformity:
    """A varying exit is one that some lanes may take without the others, and a varying block is the
    target of one. A masked SET may run while lanes that can still read its variable are waiting,
    and a masked STORE_ROW while any are."""

    varying: Varying = field(default_factory=set)
    masked: set[Value] = field(default_factory=set)


def analyse(function: Function) -> Uniformity:
    """Starts by assuming that everything is uniform, and retreats until nothing changes."""
    analysis = _Analysis(function)
    while analysis.stale:
        analysis.stale = False
        analysis.region(function.body, 0)
    analysis.require_ports(function.results, function.signature.results)
    return analysis.result


class _Analysis:
    def __init__(self, function: Function) -> None:
        self.name, self.starts_whole = function.name, not function.signature.shares_lanes
        self.result = Uniformity()
        self.varying = self.result.varying
        self.varying.update(value for value in function.parameters if not value.surely_uniform)
        self.read: set[Variable] = set()
        self.unsettled: dict[Region, list[Node]] = {}  # What a later round may change.
        self.stale = True  # Something was taken for uniform that is not.

    def demote(self, variable: Variable) -> None:
        if variable not in self.varying:
            self.varying.add(variable)
            self.stale |= variable in self.read

    def block(self, node: Block, divergence: int) -> None:
        if node not in self.varying:
            self.region(node.body, divergence)
            self.stale |= node in self.varying
        else:
            self.region(node.body, node.body.depth)

    def region(self, region: Region, divergence: int) -> None:
        """`divergence` is the depth of the innermost region outside which some lanes wait."""
        varying, nodes = self.varying, self.unsettled.get(region, region.nodes)
        unsettled = self.unsettled[region] = []
        for node in nodes:
            if type(node) is Value:
                if node.op is Op.MARK:
                    continue
                if not node.op.is_pure:
                    self.instruction(node, divergence)
                elif not varying.isdisjoint(node.operands):
                    varying.add(node)
                    continue
            elif isinstance(node, If):
                inner = node.then.depth if node.condition in varying else divergence
                self.region(node.then, inner)
                if node.otherwise:
                    self.region(node.otherwise, inner)
            elif isinstance(node, Block):
                self.block(node, divergence)
            elif isinstance(node, Loop):
                self.region(node.body, divergence)
            elif isinstance(node, Exit) and (
                node.condition in varying or divergence > node.block.body.depth
            ):
                varying.update((node, node.block))
            unsettled.append(node)

    def instruction(self, value: Value, divergence: int) -> None:
        varying, op, operands = self.varying, value.op, value.operands
        differs = not varying.isdisjoint(operands)
        if op is Op.SET or op is Op.DECLARE:
            variable = value.variable
            if divergence > variable.region.depth:
                self.result.masked.add(value)
                differs = True
            if differs or variable.length is not None:
                if variable.uniform:
                    raise IRError(f"{self.name}: a uniform variable varies at {value.span}")
                self.demote(variable)
            return
        if differs and op.uniform_operands:
            self.require_uniform(operands[: op.uniform_operands], value)
        if op is Op.GET:
            self.read.add(variable := value.variable)
            differs = variable in varying
        elif op is Op.READ_LANE:
            differs = varying.issuperset(operands)
        elif op is Op.CALL:
            self.require_ports(operands[1:], value.detail_as(Signature).parameters)
        elif op is Op.RESULT:
            differs = not value.surely_uniform
        elif op is Op.STORE_ROW and (divergence or not self.starts_whole):
            self.result.masked.add(value)
        if (differs and not op.is_uniform) or op.is_varying:
            varying.add(value)

    def require_uniform(self, values: tuple[Value, ...], user: object) -> None:
        if not self.varying.isdisjoint(values):
            raise IRError(f"{self.name}: {user} needs {values} to be uniform")

    def require_ports(self, values: tuple[Value, ...], ports: tuple[Port, ...]) -> None:
        fixed = tuple(value for value, port in zip(values, ports, strict=True) if port.uniform)
        self.require_uniform(fixed, "a signature")
