import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.data.cells import as_list
from radi.data.datasets import load_split
from radi.errors import RadiError


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("a ,/'\"\\\n[]\u00e9\U0001f600", max_size=40), max_size=6))
def test_a_list_comes_back_as_json_python_or_numpy_prints_it(texts):
    for cell in (json.dumps(texts), str(texts), str(np.array(texts, dtype=object))):
        assert as_list(cell) == texts


@pytest.mark.parametrize("cell", ["[sic] a dog", "['a'] and ['b']", "['a", "[1]", r'["\ud83d"]'])
def test_any_other_cell_stays_text(cell):
    assert as_list(cell) == cell


def sets(tmp_path, *indexes):
    rows = "".join(f"{index},dog run,Sentence {at}.\n" for at, index in enumerate(indexes))
    (tmp_path / "dev.csv").write_text("concept_set_idx,concepts,target\n" + rows, "utf-8")
    return [len(example.references) for example in load_split(str(tmp_path), "dev")]


def test_an_index_counts_by_its_value(tmp_path):
    assert sets(tmp_path, "3", "3.0", "03", "\uff13", "", "4") == [5, 1]
    assert sets(tmp_path, "a", "a", "b") == [2, 1]


@pytest.mark.parametrize("damaged", ["", "NaN", "#N/A"])
def test_a_damaged_index_does_not_cut_a_set_in_two(tmp_path, damaged):
    with pytest.raises(RadiError, match=r"line 2: the set's index is .*correct the index"):
        sets(tmp_path, damaged, "0")


def test_nan_is_a_missing_target_and_no_sentence(tmp_path):
    path = tmp_path / "dev.jsonl"
    path.write_text('{"source": "a", "target": "b"}\n{"source": "c", "target": NaN}')
    with pytest.raises(RadiError, match="line 2: the target is empty"):
        load_split(str(path), "dev")


def test_rows_above_the_header_are_refused_but_a_title_is_not(tmp_path):
    for name, above in {"title.csv": "Our pairs,", "row.csv": "Hi,Salut"}.items():
        (tmp_path / name).write_text(f"{above}\nsource,target\nThanks,Merci")
    assert len(load_split(str(tmp_path / "title.csv"), "dev")) == 1
    with pytest.raises(RadiError, match="line 2 reads as the header"):
        load_split(str(tmp_path / "row.csv"), "dev")
