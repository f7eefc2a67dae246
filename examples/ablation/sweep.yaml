# One model with the hits of three retrievers, at three values of k. run.sh gives the paths.
set:
  sample.candidates: 1
grid:
  - retrieval.kind: [bm25, file, dpr]
    retrieval.top_k: [1, 3, 6]
  - retrieval.kind: none
baseline:
  retrieval.kind: none
