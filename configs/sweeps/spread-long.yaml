# The five strategies on answers of several sentences, with three trainings of ModernBERT:
#   radi sweep spread-long data.train_path=SQUADSHIFTS/new_wiki_v1.0.json.gz data.path=XQUAD
recipe: spread-long
set:
  eval.limit: 200
  llm.instruction: Answer the question in two or three full sentences, quoting the passage.
  llm.max_new_tokens: 64
grid:
  - masked.strategy: [spread, low-confidence, maskgit-plus, entropy, random]
  - masked.strategy: low-confidence
    at_evaluation.retrieval.kind: none
  - evaluate: llm:HuggingFaceTB/SmolLM2-135M-Instruct
    seed: 0  # greedy, so without noise
seeds: [0, 1, 2]
baseline:
  masked.strategy: low-confidence
