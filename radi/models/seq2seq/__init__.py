"""The `seq2seq` family: a Transformers encoder-decoder, fine-tuned."""
