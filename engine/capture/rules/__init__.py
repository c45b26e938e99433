"""The rules of a debug layer that need no compiled shader. The recorder refuses calls by them, and
replay reports a capture's breaches of them."""

from engine.capture.rules.checker import Checker
from engine.capture.rules.problems import Problem

__all__ = ["Checker", "Problem"]
