"""The GitHub Action: `action.yml` runs `main.py`, which runs one of the four commands."""
