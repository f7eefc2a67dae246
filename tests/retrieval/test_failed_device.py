import threading
from types import SimpleNamespace

import numpy as np
import pytest

from radi.retrieval.dense import retriever


class Store:
    def __len__(self):
        return 1000

    def passages(self, positions):
        return [SimpleNamespace(text=str(at)) for at in positions]


def test_no_shard_is_begun_once_a_device_has_failed(tmp_path, monkeypatch):
    """The first shard outlasts the failure, which a wait for shards in order would not see."""
    monkeypatch.setattr(retriever, "SHARD_PASSAGES", 1)
    begun, went_on = [], threading.Event()

    def encode(texts):
        begun.extend(texts)
        if texts == ["0"]:
            went_on.wait(1)
        elif texts == ["1"]:
            raise MemoryError("no room")
        else:
            went_on.set()
        return np.zeros((1, 4))

    with pytest.raises(MemoryError, match="no room"):
        retriever.write_vectors(Store(), [SimpleNamespace(encode=encode)] * 2, tmp_path)
    assert set(begun) == {"0", "1"}
    assert [shard.name for shard in tmp_path.iterdir()] == ["000000000000.npy"]
