"""The threads on which native code runs."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial

from hlsl.ir.llvm.context import STACK_SIZE

_this_thread = threading.local()


@cache
def workers() -> ThreadPoolExecutor:
    """The caller's own thread may have a small stack, and has to stay free for Ctrl+C."""
    threading.stack_size(STACK_SIZE)
    return ThreadPoolExecutor(1024, "native", partial(setattr, _this_thread, "is_worker", True))


def on_a_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


def together(call: Callable[[], None], threads: int) -> None:
    """Makes the call on up to this many threads at once. It must share out its own work."""
    helpers = [workers().submit(call) for _ in range(threads - 1)]
    try:
        call()
    finally:
        # A helper that has not started by now would find nothing left to do.
        finished, _ = wait([helper for helper in helpers if not helper.cancel()])
    for helper in finished:
        helper.result()
