"""The GitHub Action: `action.yml` runs `launch.py`, which runs one of the four commands."""
