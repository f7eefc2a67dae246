import gzip
import os
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.config.recipes import load_config, to_yaml
from radi.config.yaml_file import read_yaml
from radi.errors import RadiError


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("mes recettes") / "donn\u00e9es 1.yaml"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_recipe_is_read_as_any_other_text(saved, encoding, pack):
    path = saved(pack("# \u201cmine\u201d\r\n\r\nrun:\r\n  dir: caf\u00e9\r\n".encode(encoding)))
    assert load_config(str(path)).run.dir == "caf\u00e9"


@pytest.mark.parametrize(
    "setting",
    ["seed=010", "run.dir=1:30", "run.dir=no", "run.dir=2024-13-01", "retrieval.filter=off"],
)
def test_a_value_means_the_same_in_a_file_as_on_the_command_line(saved, setting):
    in_file = load_config(str(saved("extends: tiny\nrun.dir: x\n")), [setting])
    other = "" if setting.startswith("run.dir") else "run.dir: x\n"
    assert load_config(str(saved(f"extends: tiny\n{other}{setting.replace('=', ': ')}"))) == in_file


def test_aliases_and_references_within_the_limits_work(saved, monkeypatch):
    monkeypatch.setenv("PLACE", "/data")
    files = ", ".join(f'"${{oc.env:PLACE}}/{at}"' for at in range(30))
    text = "seed: &s 7\ntrain: {<<: {steps: *s}}\nrun.dir: r${seed}\n"
    text += f"retrieval.corpus: [{files}]"
    config = load_config(str(saved(text)))
    assert (config.train.steps, config.run.dir, config.retrieval.corpus[29]) == (
        7,
        "r7",
        "/data/29",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n\tsteps: 3\n", "line 2: .*replace the tabs"),
        ("extends:\u00a0tiny\nseed: 1\n", "replace the no-break spaces"),
        ("seed: 1\nrun.dir: \x1b\n", "line 2: holds a control character"),
        ("seed: !!int x\n", "unusable YAML"),
        ("[a]: 1\n", "line 1: found unhashable key"),
        ("extends: ~nobody-here/x\n", "extends ~nobody-here/x: no such recipe"),
        ("retrieval.corpus: [[a]]\n", "retrieval.corpus cannot"),
    ],
)
def test_a_mistake_is_named_with_its_place(saved, text, message):
    with pytest.raises(RadiError, match=f"1.yaml.*{message}"):
        load_config(str(saved(text)))


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text("01:-.eyno #'\u00e9\n", max_size=6),
)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text("ab", min_size=1), SCALARS | st.lists(SCALARS)))
def test_whatever_pyyaml_wrote_comes_back(saved, values):
    assert read_yaml(saved(yaml.safe_dump(values, allow_unicode=True))) == values


KEYS = ["seed", "run.dir", "train.clip", "retrieval.corpus", "eval.metrics", "extends", "train"]
PIECES = [
    *("1", "0x", "1e999", "9" * 400, ".nan", "null", "true", "2024-13-01", "???", "=", "steps"),
    *("&a ", "*a", "<<: ", "!!int ", "!!bool ", "!!float ", "!!set ", "!!binary ", "!!map ", "!x "),
    *("${", "${seed}", "${run}", "${run.dir}", "${oc.env:", "\\U99999999", "\\0", "---", "\n  "),
    *(": ", "- ", "? ", *"[]{},\"'|#~%\n\t\\"),
]
LINES = st.tuples(st.sampled_from(KEYS), st.lists(st.sampled_from(PIECES), max_size=5).map("".join))


@settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("RADI_FUZZ", "60")))
@given(st.lists(LINES.map(": ".join), min_size=1, max_size=2).map("\n".join))
def test_any_text_gives_a_config_that_can_be_stored_or_a_refusal(saved, text):
    with suppress(RadiError):
        assert "seed" in yaml.safe_load(to_yaml(load_config(str(saved(text)))))
