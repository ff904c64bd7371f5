"""Reviewing a change: its score, and the findings that tell a reviewer what the diffstat does not."""
