"""Traces, which say what lines each test ran. This module imports nothing, so that any code can use it."""

DEFAULT_FOLDER = "kcojit-traces"
RECORD_HINT = "To record one, put 'kcojit trace --' before your test command."

# The first record of a recorded trace has this key. Its value is the format's version.
FORMAT_KEY = "kcojit_trace"
FORMAT_VERSION = 1
