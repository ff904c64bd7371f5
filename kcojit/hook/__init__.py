"""The pre-push hook: installing it, and what it does on a push."""
