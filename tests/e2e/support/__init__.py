"""Test machinery that is too large to sit in a test file."""

ENCODINGS = ["constant", "packed", "delta", "run_length", "dictionary", "scaled", "alp", "plain", "fsst"]
