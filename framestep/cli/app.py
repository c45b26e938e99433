"""Puts the commands together, and turns every failure into one line and an exit status."""

import atexit
import difflib
import gc
import io
import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import takewhile
from typing import Annotated, Any

import typer

import captures
import framestep
from engine.capture.errors import CaptureError
from framestep.cli.inputs import Input, takes_input
from framestep.cli.output import NO, STATUS, UNUSABLE, say_json, tell, writing_results
from framestep.cli.presenting import failure_facts
from hlsl.collector import RELAXED, collector_paused

_DEFAULT_FILE = "demo"
# Each is the function of that name, in the file of that name under `commands`.
_COMMANDS = (
    *("open", "events", "passes", "state", "resources", "usage", "shaders"),
    *("render", "texture", "buffer", "vertices", "debug", "history", "explain"),
    *("check", "why-nothing", "visualize", "paint", "find"),
    *("diff", "profile", "screenshot", "convert", "compile", "capture", "dap"),
)
# These hand the words that they do not know to something else.
_PASSING_ON: dict[str, dict[str, Any]] = {
    "compile": {"ignore_unknown_options": True, "help_option_names": ["--help"]},
    "capture": {"allow_interspersed_args": False},
}
_HELP = f"""A GPU frame debugger that needs no GPU. `framestep [FILE]` opens the terminal UI.

FILE is a .wpix, .rdc, .zip.xml, .gfxr, .fstep or .hlsl file, or a sample:
{", ".join(captures.NAMES)}.

Exit status: 0 fine; 1 the answer is no, or rests on a skipped event; 2 bad usage or input.
"""
_INTERRUPTED = 130
_OWN_FLAGS = ("-h", "--help", "--version")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"framestep {framestep.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Holds the flags that come before any command."""


def build_app(only: str | None = None) -> typer.Typer:
    """typer takes some milliseconds over each command, so a run builds only its own."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(help=_HELP)(_root)
    for name in _COMMANDS:
        if only in (None, name):
            app.command(name, context_settings=_PASSING_ON.get(name))(_command(name))
    return app


def _command(name: str) -> Callable[..., None]:
    word = name.replace("-", "_")
    found: Callable[..., None] = getattr(import_module(f"framestep.cli.commands.{word}"), word)
    return takes_input(found, default=_DEFAULT_FILE) if name == "open" else found


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _tune_process()
    words = list(sys.argv[1:] if arguments is None else arguments)
    json = "--json" in takewhile(lambda word: word != "--", words)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # Into a pipe or a file, Windows would write its ANSI code page, which lacks most text.
            encoding = "utf-8" if sys.platform == "win32" else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = _run(words)
        if status == _INTERRUPTED:  # typer's word for Ctrl+C.
            raise KeyboardInterrupt
        with writing_results():
            sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        if json:
            say_json({"error": "interrupted"})
        return _INTERRUPTED
    except Exception as error:
        return _report(error, json)


def _run(words: list[str]) -> int:
    if not words or words[0] not in (*_COMMANDS, *_OWN_FLAGS):
        _refuse_misspelt_command(words)
        words = ["open", *words]
    first, *rest = words
    if first == "open" and len(rest) < 2 and not any(word.startswith("-") for word in rest):
        # The usual launch has nothing to parse, and typer's parser is slow to load.
        with collector_paused():  # The UI sets it going again once it has loaded.
            from framestep.cli.commands.open import open as open_ui

            open_ui(Input(rest[0] if rest else _DEFAULT_FILE))
        return 0
    command = first if first in _COMMANDS else None
    try:
        return build_app(command)(words, prog_name="framestep", standalone_mode=False) or 0
    except typer.TyperException as error:
        help = " ".join(filter(None, ["framestep", command, "--help"]))
        cause = error.format_message().removesuffix(".").replace("int range", "whole number")
        raise CaptureError(f"{cause} (see `{help}`)") from None


def _tune_process() -> None:
    """We call no BLAS routine, yet its threads would spin as NumPy loads. And a full collection in
    the middle of an edit takes longer than the edit. Those at exit are of no use."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(*RELAXED)
    atexit.register(gc.freeze)


def _refuse_misspelt_command(words: list[str]) -> None:
    if words and re.fullmatch(r"[a-z][a-z-]*", words[0]) and not os.path.lexists(words[0]):
        for meant in difflib.get_close_matches(words[0], [*_COMMANDS, *_OWN_FLAGS], 1, 0.75):
            raise CaptureError(
                f"there is no file or command {words[0]}; did you mean `framestep {meant}`?"
            )


def _report(error: Exception, json: bool) -> int:
    from engine.replay.analysis.caveats import Incomplete
    from engine.replay.running.runner import EndlessLoop
    from hlsl.diagnostics import CompileError

    cause = _cause(error)
    if isinstance(error, CompileError):
        STATUS.wipe()
        print(error, file=sys.stderr)
    elif cause:
        tell(f"error: {cause}")
    else:
        tell(cause := f"internal error: {type(error).__name__}: {error}{_logged(error)}")
    if json:
        with suppress(OSError):  # The failure may be that of stdout itself.
            say_json(failure_facts(error, cause))
    return NO if isinstance(error, CompileError | EndlessLoop | Incomplete) else UNUSABLE


def _cause(error: Exception) -> str:
    """Empty unless it is a failure of the input or of the system."""
    if isinstance(error, CaptureError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return ""


def _logged(error: Exception) -> str:
    from hlsl.folders import user_folder

    log = user_folder("state") / "last-error.log"
    with suppress(OSError):
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("".join(traceback.format_exception(error)), "utf-8", "replace")
        return f" (details are in {log})"
    return ""
