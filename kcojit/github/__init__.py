"""The GitHub client and the use cases that the Action and the App share."""

# The name prefixes of kcojit's artifacts.
TRACE_ARTIFACT = "kcojit-trace"
RISK_ARTIFACT = "kcojit-risk"
COVERAGE_ARTIFACT = "kcojit-coverage"

# The file in which the Action packs a job's coverage reports, and the version of its format.
COVERAGE_SUFFIX = ".kcojit-coverage"
COVERAGE_FORMAT = 1

MAX_EVENT_BYTES = 25 * 2**20  # GitHub sends no more.
