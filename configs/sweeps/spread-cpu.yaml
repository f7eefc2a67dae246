# The five strategies on one fine-tuned DistilBERT, and the same model without passages:
#   radi sweep spread-cpu data.train_path=SQUADSHIFTS data.path=XQUAD
recipe: spread-cpu
grid:
  - masked.strategy: [spread, low-confidence, maskgit-plus, entropy, random]
  - masked.strategy: spread
    at_evaluation.retrieval.kind: none
baseline:
  masked.strategy: low-confidence
