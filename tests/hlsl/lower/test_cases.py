from pathlib import Path

import pytest

from tests.hlsl.lower.running import run_pixels

CASES = sorted(Path(__file__).with_name("cases").glob("*.hlsl"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_first_pixel_has_the_value_that_the_file_expects(path):
    source = path.read_text()
    expected = [float(word) for word in source.splitlines()[0].removeprefix("// expect:").split()]
    assert run_pixels(source)[0][0].tolist() == expected
