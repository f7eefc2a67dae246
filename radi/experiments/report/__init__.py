"""`radi report`: tables, figures and one HTML page for a run, an evaluation or a sweep."""
