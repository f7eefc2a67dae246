recipe: recipe.yaml
set:
  train.steps: 10
  eval.every: 0
grid:
  - retrieval.kind: none
  - retrieval.kind: bm25
    retrieval.top_k: 1
  - evaluate: copy
    retrieval.kind: bm25
    retrieval.top_k: 1
