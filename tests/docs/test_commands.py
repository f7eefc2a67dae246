"""The manual's commands, run page by page as they are written.

Each placeholder and hub name in them is a small local stand-in of that name. Only settings that
make the work short are added.
"""

import json
import re
import shlex
import shutil
import string
import textwrap

import pytest
import torch
import transformers
from endpoint_support import serving
from own_data_support import rows, save_e2e, write_table
from runs_support import SMALL_POINTER, training
from support import ROOT, shared, unavailable

from radi.cli.app import run
from radi.config.bundled import SAMPLE
from radi.errors import RadiError
from radi.experiments.gpu_check.backbones import save_t5
from radi.registry import REGISTRIES
from radi.retrieval.lucene import check_pyserini

CORPORA = ("CORPUS", "RACO", "open", "corpus", "my_corpus", "my_docs", "data/corpus", "data/raco")
ENCODERS = (
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
    "GSAI-ML/LLaDA-8B-Instruct",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
)
PAGES_ON_QUESTIONS = ("README.md", "questions.md", "retrieval.md")

QUICK_SCORES = ["eval.limit=3", "eval.metrics=[bleu4]", "eval.protocol=commongen"]
SHORT = ["train.steps=2", "train.batch_size=4", "train.devices=1", "data.holdout=4"]
SMALL_GENIE = ["model.genie.width=32", "model.genie.heads=2", "model.genie.decoder_layers=1"]
SMALL_GENIE += ["model.genie.encoder_layers=1", "model.genie.encoder_feed_forward=64"]
SMALL_FLAN = ["model.genie.embedding_width=16", "model.genie.frozen_layers=1"]
SMALL_FLAN += ["data.caption_examples=0", "sample.candidates=2"]
SHORT_CANVAS = ["masked.gen_length=8", "masked.steps=2"]
FOR_RECIPE = {
    "commongen-cpu": [*SMALL_POINTER, "data.caption_examples=0"],
    "radi4gcr": [*SMALL_GENIE, "model.source_length=40", "model.target_length=12"],
    **dict.fromkeys(("genie-cpu", "radi4gcr-t5"), SMALL_FLAN),
    **dict.fromkeys(("radi4gcr-cpu", "radi4gcr-roberta"), SMALL_FLAN[2:]),
    "radi4gcr-distilled": [
        *SMALL_FLAN[2:],
        "data.limit=8",
        "train.teacher_coverage=0",
        "model.target_length=30",
    ],
    "teacher-cpu": ["model.seq2seq.frozen_layers=1", "data.caption_examples=0", "data.limit=8"],
    "seq2seq-cpu": ["model.seq2seq.frozen_layers=1", "data.caption_examples=0", "data.limit=8"],
    **dict.fromkeys(("e2e-seq2seq-cpu", "mine.yaml"), ("model.seq2seq.frozen_layers=1",)),
    "e2e-cpu": [*SMALL_FLAN[:2], "sample.steps=4"],
    "ranker": ["data.limit=8"],
    "pretrain": [*SMALL_GENIE, "data.holdout=0"],
    "spread": SHORT_CANVAS,
}


def blocks(page, languages):
    fenced = re.findall(rf"(?ms)^ *```(?:{languages})\n(.*?)^ *```", page.read_text("utf-8"))
    return list(map(textwrap.dedent, fenced))


def commands(page):
    lines = "".join(blocks(page, "sh|bash")).replace("\\\n", "").splitlines()
    typed = [shlex.split(line, comments=True) for line in lines if line.startswith("radi ")]
    return [words[1:] for words in typed if "[key=value" not in words]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("checkpoints/*/README.md")]
PAGES = [page for page in PAGES if commands(page)]


def shortened(words, server):
    command, given = words[0], " ".join(words)
    asks = re.search(r"data.task=qa|spread|LLaDA", given)
    quick = ["eval.limit=3", "eval.metrics=[f1]"] if asks else QUICK_SCORES
    # Slow, or large downloads; test_setup.py, test_nv_embed.py and test_plugins.py run them.
    if command in ("doctor", "setup") or "NV-Embed" in given or "examples/" in given:
        return [*words, "--help"]
    if "--slurm" in words or command == "sweep":  # tests/experiments runs such jobs.
        return [*words, "--dry-run"]
    if command == "train":
        inherited = ("model.genie.", "model.pointer.") if "train.init" in given else ()
        own = FOR_RECIPE.get(words[1], [])
        sizes = [size for size in own if not size.startswith(inherited) or "frozen" in size]
        sizes += ["data.limit=8"] * ("train.teacher" in given or "data.limit" in given)
        sizes += ["data.holdout=0"] * (words[1] == "mine.yaml")
        return [*words, *SHORT, *sizes, *quick * (words[1] != "dpr")]
    if command in ("score", "compare") and "qa" not in words:
        return [*words, "--metrics=bleu4", *["--protocol=commongen"] * ("e2e" not in words)]
    if command == "evaluate":
        canvas = SHORT_CANVAS if "LLaDA" in given else []
        address = [f"llm.base_url={server}"] if "endpoint:" in given else []
        whole = ["eval.limit=null", "sample.candidates=1"] if "--out chosen" in given else []
        return [*words, *quick, *canvas, *address, *whole]
    return words


def save_models(folder):
    text = " ".join(path.read_text() for path in sorted(SAMPLE.rglob("*.*"))).lower()
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens += sorted(set(re.findall(r"\w+|[^\w\s]", text)))
    tokenizer = transformers.BertTokenizer(vocab={token: at for at, token in enumerate(tokens)})
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    bert = transformers.BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    torch.manual_seed(0)
    model = transformers.BertForMaskedLM(bert)
    for name in ENCODERS:
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    for size in ("small", "base"):
        save_t5(
            folder / f"google/flan-t5-{size}",
            flan=True,
            marks=string.digits + string.punctuation + "£é",
        )
    pooling = folder / ENCODERS[2] / "1_Pooling"
    pooling.mkdir()
    (pooling / "config.json").write_text('{"pooling_mode": "mean"}')
    (pooling.parent / "modules.json").write_text('[{"type": "Pooling", "path": "1_Pooling"}]')


def save_data(folder):
    for name in CORPORA:
        (folder / name).mkdir(parents=True)
        shutil.copy(SAMPLE / "corpus.txt", folder / name)
    for name in ("COMMONGEN", "allenai/common_gen"):
        shutil.copytree(SAMPLE, folder / name, ignore=shutil.ignore_patterns("qa", "corpus.txt"))
        (folder / name / "test.jsonl").write_text('{"concepts": ["dog", "run"]}\n')
    for name in ("QUESTIONS", "XQUAD", "TRAINING_QUESTIONS", "SQUADSHIFTS"):
        shutil.copytree(SAMPLE / "qa", folder / name)
    shutil.copy(SAMPLE / "qa/dev.json", folder / "xquad.en.json")
    shutil.copy(SAMPLE / "dev.jsonl", folder / "commongen.dev.jsonl")
    save_e2e(folder / "E2E")
    outputs = dict(rows(["Clowns and Other Guests"])).items()
    write_table(folder / "tgen.tsv", outputs, ("MR", "output"), delimiter="\t")
    sentences = (SAMPLE / "corpus.txt").read_text().splitlines()
    answers = [json.dumps({"prediction": "the mill"})] * 12
    files = {
        "outputs.txt": sentences[:50],
        "baseline.txt": sentences[50:100],
        "concepts.txt": ["dog frisbee", "cat sofa"],
        "answers.txt": ["the mill"] * 12,
        "entropy/predictions.jsonl": answers,
        "spread/predictions.jsonl": answers,
        "my_text/book.txt": [" ".join(sentences[at : at + 15]) for at in range(0, 150, 15)],
        "my_pairs/train.csv": ["question,answer", *(f'"Why {one}","{one}"' for one in sentences)],
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    save_models(folder)
    save_data(folder)
    assert run(training(folder / "trained", *SMALL_POINTER, f"data.path={folder}/COMMONGEN")) == 0
    places = [f"data.path={folder}/COMMONGEN", f"retrieval.corpus={folder}/open"]
    for name, start in {"genie": "google/flan-t5-small", "radi4gcr": ENCODERS[3]}.items():
        own = [f"model.genie.pretrained={folder}/{start}", f"run.dir={folder}/trained-{name}"]
        own += FOR_RECIPE[f"{name}-cpu"]
        assert run(["train", f"{name}-cpu", *places, *own, *SHORT, *QUICK_SCORES]) == 0
    return folder


def add_what_other_pages_made(page, folder, stand_ins, radi_cli):
    text = " ".join(" ".join(words) for words in commands(page))
    asks = page.name in PAGES_ON_QUESTIONS
    shutil.copytree(stand_ins / (ENCODERS[1] if asks else "trained"), folder / "MODEL", True)
    made_elsewhere = ["runs/demo", "runs/ablation", "runs/ablation-cpu", "runs/ablation-tiny"]
    made_elsewhere += ["runs/commongen-cpu"] * (page.name == "training.md")
    for name in made_elsewhere:
        if f"report {name} " in f"{text} " or f"init={name}" in text:
            shutil.copytree(stand_ins / "trained", folder / name, symlinks=True)
    shutil.copytree(ROOT / "checkpoints/commongen-cpu", folder / "checkpoints/commongen-cpu")
    # The real ones are slow, and tests/generation/test_shipped_model.py runs them.
    for name in ("genie", "radi4gcr"):
        shutil.copytree(
            stand_ins / f"trained-{name}/model", folder / f"checkpoints/commongen-{name}"
        )
    if "checkpoints/genie" in text:
        shutil.copy(shared("genie/tiny/model_checkpoint-120000"), folder / "GENIE_CHECKPOINT")
        shutil.rmtree(folder / ENCODERS[0])
        shutil.copytree(shared("genie/tiny/encoder"), folder / ENCODERS[0])
        if "import-genie" not in text:
            encoder = f"--encoder={ENCODERS[0]}"
            radi_cli("import-genie", "GENIE_CHECKPOINT", encoder, "--out=checkpoints/genie")
    if "runs/control/train" in text:  # benchmarks/control.py writes it.
        shutil.copytree(stand_ins / "COMMONGEN", folder / "runs/control/train")
    if page.name == "data.md":
        (folder / "my_table").mkdir()
        (table,), (recipe,) = blocks(page, "csv"), blocks(page, "yaml")
        files = {"my_table/train.csv": table, "mine.yaml": recipe}
        files["my_table/dev.csv"] = table.replace("name[", "name[New ")
        for name, content in files.items():
            (folder / name).write_text(content, "utf-8")
    if "--kind lucene" in text:
        try:
            check_pyserini()
        except RadiError as error:
            unavailable(f"needs Pyserini and Java 21: {error}")


def is_used_next(training, remaining):
    """Whether a later command reads this run before another starts it anew."""
    for words in remaining:
        if f"runs/{training[1]}" in str(words) or words[:2] == ["train", "radi4gcr-distilled"]:
            return True
        if words[:2] == training[:2] and "run.dir" not in str(words):
            return False
    return False


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_run(page, stand_ins, radi_cli, tmp_path, monkeypatch):
    folder = shutil.copytree(stand_ins, tmp_path / "work", symlinks=True)
    monkeypatch.chdir(folder)
    add_what_other_pages_made(page, folder, stand_ins, radi_cli)
    remaining = commands(page)
    with serving() as server:
        while remaining:
            words = remaining.pop(0)
            mark, file = ["", *words][-2:]
            typed = words[:-2] if mark == ">" else words
            result = radi_cli(*shortened(typed, f"http://127.0.0.1:{server.server_port}/v1"))
            if mark == ">":
                (folder / file).write_text(result.out)
            assert result.status == 0, f"radi {shlex.join(words)}\n{result.err}"
            # A page may show several ways to start the same run.
            if words[0] == "train" and not is_used_next(words, remaining):
                shutil.rmtree(f"runs/{words[1]}", ignore_errors=True)
            if words[0] == "train" and page.parent.parent.name == "checkpoints":
                # Its card exports it anew.
                shutil.rmtree(f"checkpoints/{page.parent.name}", ignore_errors=True)
    if page.name in ("api.md", "questions.md", "extending.md"):
        for registry in REGISTRIES.values():
            monkeypatch.setattr(registry, "registered", {})
        for code in blocks(page, "python"):
            exec(code, {"__name__": "__main__"})


def test_the_sweep_file_is_a_sweep(radi_cli, tmp_path):
    (text,) = blocks(ROOT / "docs/experiments.md", "yaml")
    (tmp_path / "mine.yaml").write_text(text)
    cells = radi_cli("sweep", tmp_path / "mine.yaml", "--dry-run", "--json").json()["cells"]
    assert [cell["work"] for cell in cells] == 15 * ["train"] + ["evaluate"]
