from fake_github.fixtures import *  # noqa: F403
