# The SPREAD paper's tables. Nothing is trained. Name the data sets as an axis:
#   radi sweep spread "data.path=[hotpotqa/,musique/]"
recipe: spread
set:
  eval.limit: 1000
  llm.max_new_tokens: 512
  llm.temperature: 0.1
grid:
  - evaluate: GSAI-ML/LLaDA-8B-Instruct
    masked.strategy: [random, low-confidence, spread]
  - evaluate: Dream-org/Dream-v0-Instruct-7B
    masked.strategy: [maskgit-plus, entropy, spread]
  - evaluate:
      - llm:Qwen/Qwen2.5-7B-Instruct
      - llm:Qwen/Qwen2.5-32B-Instruct
      - llm:meta-llama/Meta-Llama-3-8B-Instruct
baseline:
  masked.strategy: low-confidence
