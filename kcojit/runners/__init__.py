"""Running a team's test command, and recording it."""
