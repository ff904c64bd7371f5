"""The pre-push hook: installing it, and what it does on a push."""

# The launcher starts Python with these options, which keep the checkout's files off the import path.
PYTHON_OPTIONS = ("-E", "-P")
