import pytest
import torch


@pytest.fixture(scope="session")
def bert_folder(tmp_path_factory):
    from transformers import BertConfig, BertForMaskedLM

    folder = tmp_path_factory.mktemp("bert")
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ndog\nrun\n##s\n")
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=8, num_hidden_layers=3, initializer_range=0.3, **sizes)
    BertForMaskedLM(config).save_pretrained(folder)
    return folder
