set: {retrieval.corpus: sample, data.limit: 9}
grid: {evaluate: copy}
