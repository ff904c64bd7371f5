"""The code that records tests from inside their own process. `kcojit trace` copies it onto their path.

It runs in the user's environment, so it supports Python 3.9 and needs only the standard library.

Python loads `startup` and `import_hooks`, and pytest and tox load `entry`. Then `pytest_plugin` or
`unittest_plugin` reports to a `session`, which takes lines from the `tracers` and gives them to the `writer`.
A process that a test starts loads only `child_tracer`, `subprocesses`, `path_filter` and `private`, so those
four must import very little.
"""
