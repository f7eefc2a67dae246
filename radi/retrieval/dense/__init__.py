"""Dense retrieval: encoders, their vectors, and FAISS."""
