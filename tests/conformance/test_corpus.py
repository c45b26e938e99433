"""Holds the compiler to the public suites, when the corpus is unpacked."""

from itertools import groupby
from pathlib import Path

import pytest

from hlsl.sources import DiskSources
from tests.conformance import engines, runner

SHARDS = 8  # So that the work can be spread over processes.
SAMPLED_EVERY = 20
NATIVE_FOR_EACH_PROJECT = 2
WITHOUT_ENTRY_POINT = "radix_sortCS.hlsl"


def known_failures():
    lines = Path(__file__).with_name("known_failures.tsv").read_text().splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {file: (int(failed), int(accepted)) for file, failed, accepted, _reason in rows}


@pytest.mark.parametrize("shard", range(SHARDS))
def test_exactly_the_known_failures_fail(corpus, shard):
    """One that has been fixed must be taken off the list, so that it cannot come back."""
    known, surprises = known_failures(), {}
    paths = list(runner.find([corpus / "vkd3d", corpus / "offload"]))[shard::SHARDS]
    assert paths
    for path in paths:
        name, score = path.relative_to(corpus).as_posix(), runner.score(path)
        if (score.failed, score.not_rejected) != known.get(name, (0, 0)):
            surprises[name] = score.problems
    assert surprises == {}


def test_a_sample_of_each_engine_reaches_ir_and_native_code(corpus, shared):
    entries, sources = engines.read_entries(shared / "corpus/entries.jsonl"), DiskSources()
    entries = [entry for entry in entries if not entry["file"].endswith(WITHOUT_ENTRY_POINT)]
    for _, project in groupby(entries, lambda entry: entry["file"].split("/")[1]):
        for number, entry in enumerate(list(project)[::SAMPLED_EVERY]):
            native = number < NATIVE_FOR_EACH_PROJECT
            assert engines.problem(entry, corpus, sources, native) is None, entry
