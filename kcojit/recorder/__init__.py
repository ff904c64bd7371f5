"""The pytest plugin that records a run. `kcojit trace` copies it onto the test command's path.

It lives in the user's environment, so it runs on Python 3.9 and imports only pytest and the standard library.
"""
