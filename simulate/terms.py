"""Constants that traces, settings and wording share. They load without numpy."""

MAIN = "main"
"""The agent type of a main conversation."""

FIVE_MINUTES_S = 300
HOUR_S = 3_600

NO_CHANGE_USD = 1e-9
"""A smaller amount is an error of rounding."""
