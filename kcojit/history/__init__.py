"""Mining a git history for change metrics, fixes and the commits that caused them."""
