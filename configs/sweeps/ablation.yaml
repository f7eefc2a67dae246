# The paper's ablation of retriever and k (its Table 3 and Figure 2), on its full recipe:
#   radi sweep ablation train.init=checkpoints/genie retrieval.corpus=RACO
recipe: radi4gcr
grid:
  - retrieval.kind: none
  - retrieval.kind: [bm25, dpr]
    retrieval.top_k: [3, 5, 10, 15]
baseline:
  retrieval.kind: none
