"""How much faster `radi score` is than pycocoevalcap, on a second system and all five metrics.

    python benchmarks/scoring.py REFERENCES FIRST_SYSTEM SECOND_SYSTEM [--java8 DIR]

Both sides start as a new process, under the coco protocol. radi has scored the first system, so
it has parsed the references; pycocoevalcap has no cache. pycocoevalcap's SPICE needs Java 8 or
11: --java8 names such a Java's bin folder, which both sides then use. Run `radi setup spice` first.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from radi.config.schema import Config
from radi.data.predictions import read_predictions
from radi.evaluation.files import reference_set
from radi.metrics.base import metric_class
from radi.metrics.corenlp import corenlp_folder, installed_jars
from radi.metrics.java import bundled

METRICS = ("bleu4", "rouge_l", "meteor", "cider", "spice")
PYCOCOEVALCAP = """
import json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.spice.spice import Spice
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

texts = [
    PTBTokenizer().tokenize({at: [{"caption": s} for s in group] for at, group in enumerate(side)})
    for side in json.load(open(sys.argv[1]))
]
scorers = {"rouge_l": Rouge, "meteor": Meteor, "cider": Cider, "spice": Spice}
scores = {name: scorer().compute_score(*texts)[0] for name, scorer in scorers.items()}
print(json.dumps({"scores": scores | {"bleu4": Bleu(4).compute_score(*texts)[0][3]}}))
"""


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(label, arguments, environment):
    """Wall time, CPU time with that of all child processes, and the scores."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    if result.returncode:
        sys.exit(f"{label} failed:\n{result.stderr[-2000:]}")
    report = json.loads(result.stdout.splitlines()[-1])
    if report.get("missing"):
        sys.exit(f"{label} lacks metrics: {report['missing']}")
    print(f"{label:32}{wall:7.1f} s wall{cpu:7.1f} s CPU", flush=True)
    return wall, cpu, report["scores"]


def time_radi(options, folder, environment):
    cache = folder / "cache"
    cache.mkdir()
    (cache / corenlp_folder().name).symlink_to(corenlp_folder())
    environment = environment | {"RADI_CACHE": str(cache)}
    command = ["-m", "radi", "score", "--json", "--references", options.references]
    command += ["--protocol", "coco", "--metrics", ",".join(METRICS)]
    timed("radi, first system", [*command, options.first], environment)
    return timed("radi, second system", [*command, options.second], environment)


def time_pycocoevalcap(options, folder, environment):
    """Run a copy, since pycocoevalcap writes into its own folder."""
    package = shutil.copytree(bundled("."), folder / "pycocoevalcap")
    shutil.rmtree(package / "spice" / "cache", ignore_errors=True)
    for jar in installed_jars():
        (package / "spice" / "lib" / jar.name).unlink(missing_ok=True)
        (package / "spice" / "lib" / jar.name).symlink_to(jar)
    # It is a namespace package, so the copy takes the lead by becoming a regular one.
    (package / "__init__.py").touch()
    examples = reference_set(options.references, None, Config(), "commongen")[1].examples
    sentences = read_predictions(options.second, examples).sentences
    texts = folder / "texts.json"
    texts.write_text(json.dumps([[one.references for one in examples], [[s] for s in sentences]]))
    environment = environment | {"PYTHONPATH": str(folder)}
    return timed("pycocoevalcap, second system", ["-c", PYCOCOEVALCAP, texts], environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("references")
    parser.add_argument("first", type=Path)
    parser.add_argument("second", type=Path)
    parser.add_argument("--java8", type=Path, help="the bin folder of Java 8 or 11")
    options = parser.parse_args()
    installed_jars()
    environment = dict(os.environ)
    if options.java8:
        environment["PATH"] = f"{options.java8.absolute()}{os.pathsep}{environment['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu, theirs = time_pycocoevalcap(options, Path(folder), environment)
        our_wall, our_cpu, ours = time_radi(options, Path(folder), environment)
    print(f"radi is {wall / our_wall:.1f} times as fast by wall time, {cpu / our_cpu:.1f} by CPU")
    for metric in METRICS:
        official = theirs[metric] * metric_class(metric).scale
        print(f"{metric:8} radi {ours[metric]:.6f}   pycocoevalcap {official:.6f}")


if __name__ == "__main__":
    main()
