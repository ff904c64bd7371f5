"""Setting up and checking a repository's GitHub workflows, for `kcojit init` and `kcojit status`."""
