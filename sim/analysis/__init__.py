"""The verbs for real results: analyze, compare and audit."""
