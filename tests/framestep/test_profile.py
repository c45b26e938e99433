import pytest

import framestep


def test_json_keeps_counted_and_modelled_apart(run):
    found = run("profile", "slow-pass", "--json").json
    *_, grain = (each for each in found["events"] if each["kind"] == "draw")
    names = "vertices", "primitives", "pixels_shaded", "pixels_written"
    assert [grain["counted"][name] for name in names] == [3, 1, 640 * 360, 640 * 360]
    assert grain["modelled"]["bottleneck"] == "texture cache"
    assert not grain["counted"].keys() & grain["modelled"].keys()
    durations = [each["modelled"]["duration_ns"] for each in found["events"]]
    assert sum(durations) == pytest.approx(found["total"]["modelled"]["duration_ns"], abs=1)
    assert run("profile", "slow-pass", "--event", grain["id"], "--json").json["events"] == [grain]


def test_an_unknown_gpu_is_refused(run):
    result = run("profile", "slow-pass", "--gpu", "abacus")
    assert result.status == 2
    assert "use console, desktop or a TOML file" in result.err


def test_diff_shows_what_an_edit_costs(run):
    frame = framestep.open("slow-pass")
    text = frame.sources["grain.hlsl"].replace("layer < 4", "layer < 2")
    frame.with_source("grain.hlsl", text).save("half.fstep")
    cost = run("diff", "half.fstep", "--json").json["cost"]
    assert cost["counted"]["texture_accesses"] == {"before": 5 * 230400, "after": 3 * 230400}
    time = cost["modelled"]["duration_ns"]
    assert time["after"] < 0.7 * time["before"]
