"""Confirming a diagnosis by running the failing tests again with parts of the change undone."""
