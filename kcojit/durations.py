"""Lengths of time, in seconds."""

DAY = 86_400
YEAR = 365 * DAY
