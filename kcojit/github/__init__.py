"""Talking to GitHub: what the Action and the App share."""

# How the names of our artifacts start.
TRACE_ARTIFACT = "kcojit-trace"
RISK_ARTIFACT = "kcojit-risk"

MAX_EVENT_BYTES = 25 * 2**20  # GitHub sends no more.
