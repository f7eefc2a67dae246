"""The names of metrics and scoring protocols."""

METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "meteor", "cider", "spice", "coverage")
PROTOCOLS = ("commongen", "coco", "nlg-eval")
