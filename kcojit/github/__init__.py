"""The GitHub client and the use cases that the Action and the App share."""

# The name prefixes of kcojit's artifacts.
TRACE_ARTIFACT = "kcojit-trace"
RISK_ARTIFACT = "kcojit-risk"

MAX_EVENT_BYTES = 25 * 2**20  # GitHub sends no more.
