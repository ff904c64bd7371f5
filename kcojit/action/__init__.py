"""The GitHub Action: `action.yml` runs `main.py`, which runs one step of a command."""
