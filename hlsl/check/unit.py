"""The state of one compilation, and of the place in it that is being checked."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, replace

from hlsl.check import builtins
from hlsl.check.layout import Layouts
from hlsl.check.scope import Routine, Scope, Symbol, TypeTemplate, Uniform, Uses, names_type
from hlsl.check.tree import Contents, Storage, Variable
from hlsl.check.types import FLOAT4, Enumeration, Struct, Type
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, Diagnostic, Severity, error
from hlsl.flags import is_fxc_profile
from hlsl.options import Options
from hlsl.span import NO_SPAN, Span
from hlsl.syntax import ast
from hlsl.syntax.outline import Excerpt
from hlsl.syntax.transcript import Transcript

MAX_NESTING = 1024
EVERYTHING = 1 << 62  # A horizon that hides nothing.


class Unsupported(CompileError):
    """Valid HLSL that we do not run. It is an error only where the entry point reaches it."""


@dataclass(slots=True)
class Reservation:
    """Where the source asks for a resource to be bound."""

    register: int | None = None
    space: int = 0
    vulkan: tuple[int, int] | None = None
    push_constant: bool = False
    shader_record: bool = False


class Unit:
    """All that one compilation has declared."""

    def __init__(self, options: Options, transcript: Transcript) -> None:
        self.options = options
        self.transcript = transcript
        self.is_fxc = is_fxc_profile(options.profile)
        self.is_2021 = options.language >= 2021
        self.has_plain_literals = options.language > 2021  # In 202x, 1 is an int and 1.0 a float.
        # FXC and glslang accept a good deal that DXC does not.
        self.is_glslang = options.spirv and not self.is_2021
        self.is_lenient = self.is_fxc or self.is_glslang
        self.is_dxil = not (self.is_fxc or options.spirv)
        self.headers: Unit | None = None  # The unit that this one continues, if it is split off.
        self.original = self  # A program holds a copy.
        self.scope = Scope(None)
        if options.spirv:
            vk = Scope(self.scope, "vk::")
            self.scope.tags["vk"] = vk.tags[builtins.VK_MARKER] = vk, 0
        self.layouts = Layouts(options, self.is_dxil)
        self.diagnostics: list[Diagnostic] = []
        self.excerpts: list[Excerpt] = []
        self.routines: list[Routine] = []
        self.static_locals: set[Variable] = set()
        self.is_reusable = True  # Until checking a body or the entry point declares something here.
        self.resources: dict[Variable, Reservation] = {}
        self.pixel_position = Variable("$position", FLOAT4, Storage.STATIC, NO_SPAN)
        # With what their initializers use.
        self.statics: dict[Variable, Uses] = {self.pixel_position: {}}
        self.builtin_inputs: dict[Variable, str] = {}  # Statics, with SPIR-V's names for them.
        self.global_statics: list[Variable] = []
        self.defaulted: list[Uniform] = []  # The uniforms that have initial values.
        self.members: dict[Struct | Enumeration, Scope] = {}
        self.origins: dict[Struct, TypeTemplate] = {}
        self.excused: set[str] = set()  # Names that a declaration with an error may have declared.
        self.type_names: set[str] = set()
        self.template_names: set[str] = set()
        self.implicit: dict[str, Variable] = {}  # $Globals and $Params.
        self.heaps: dict[str, Variable] = {}  # The descriptor heaps, and the table of addresses.
        self.pointees: dict[str, Type] = {}
        self.unplaced: list[Contents] | None = []  # Uses of $Globals while it can still grow.
        self.pack_row_major: bool | None = None  # From #pragma pack_matrix.
        self.instance_count = 0

    def all_routines(self) -> list[Routine]:
        return [*(self.headers.routines if self.headers else ()), *self.routines]

    def adopt(self, transcript: Transcript) -> None:
        """Records that the declarations and bodies are now those of `transcript`."""
        for unit in (self, self.headers or self):
            unit.transcript, unit.instance_count = transcript, 0

    def is_current(self, transcript: Transcript) -> bool:
        return self.transcript is transcript is (self.headers or self).transcript


@dataclass(eq=False, slots=True)
class Context:
    unit: Unit
    scope: Scope
    excerpt: Excerpt  # The tokens that the syntax tree's indices refer to.
    horizon: int
    diagnostics: list[Diagnostic]
    pack_row_major: bool | None  # As the unit had it here, since bodies are checked late.
    uses: Uses = field(default_factory=dict)
    routine: Routine | None = None
    depth: int = 0
    instance_depth: int = 0
    reads_defaults: bool = False  # In a uniform's initial value, others stand for theirs.

    def span(self, node: ast.Node) -> Span:
        return self.excerpt.tokens[node.at][1]

    def error(self, node: ast.Node, message: str) -> CompileError:
        return error(self.span(node), message)

    def unknown(self, name: ast.Name, what: str) -> CompileError:
        """The error for a name that means nothing. It is empty if an earlier one explains that."""
        if name.qualifier is not None and name.qualifier.text == "vk":
            return self.unsupported(name, builtins.VULKAN, name)
        is_excused = name.text in self.unit.excused
        return CompileError([]) if is_excused else self.error(name, f"{what} '{name}'")

    def unsupported(self, node: ast.Node, feature: str, what: object) -> Unsupported:
        message = f"'{what}' belongs to {feature}, which framestep does not run"
        return Unsupported([Diagnostic(Severity.ERROR, self.span(node), message)])

    def warn(self, span: Span, message: str) -> None:
        self.diagnostics.append(Diagnostic(Severity.WARNING, span, message))

    def descend(self, node: ast.Node) -> None:
        """Counts a level of nesting. The caller takes it off `depth` again."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(node, f"the code is nested more than {MAX_NESTING} deep")

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Records an error and goes on, so that one run reports several."""
        depth, scope = self.depth, self.scope
        try:
            yield
        except Unsupported:
            raise
        except CompileError as failure:
            self.diagnostics += failure.diagnostics
            self.depth, self.scope = depth, scope

    def within(self, scope: Scope) -> Context:
        return replace(self, scope=scope)

    def on_behalf_of(self, user: Context) -> Context:
        """This context, for checking a default argument or a template where `user` needs it."""
        return replace(
            self,
            diagnostics=user.diagnostics,
            uses=user.uses,
            depth=user.depth,
            instance_depth=user.instance_depth,
        )

    def declare(self, name: ast.Name, symbol: Symbol, *, is_tag: bool = False) -> None:
        table = self.scope.tags if is_tag else self.scope.names
        if name.text in table:
            raise self.error(name, f"redefinition of '{name.text}'")
        is_global = self.scope is self.unit.scope
        if builtins.is_reserved(name.text, is_global):
            raise self.error(name, f"'{name.text}' is the name of a built-in type")
        table[name.text] = (symbol, 0 if self.scope.struct else self.horizon)
        if names_type(symbol):
            self.unit.type_names.add(name.text)

    def is_row_major(self, stated: bool | None) -> bool:
        orders = (stated, self.pack_row_major, self.unit.options.row_major)
        return next(order for order in orders if order is not None)

    def find_builtin_type(self, name: str) -> Type | None:
        return builtins.plain_type(name, self.unit.options.native_16bit)

    def is_template(self, name: str) -> bool:
        return name in self.unit.template_names or name in builtins.TEMPLATE_NAMES

    def is_type(self, name: str, qualified: bool) -> bool:
        symbol = None if qualified else self.scope.find(name, self.horizon)
        if symbol is not None:
            return names_type(symbol)
        is_builtin = name in builtins.TEMPLATE_NAMES or self.find_builtin_type(name) is not None
        return is_builtin or (qualified and name in self.unit.type_names)
