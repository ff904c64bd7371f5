"""Vitest, Jest, Mocha and node:test. The code that runs inside Node is in the folder `preload`."""
