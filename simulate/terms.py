"""Constants of the trace that the settings need too. They load without numpy."""

MAIN = "main"
"""The agent type of a main conversation."""

FIVE_MINUTES_S = 300
HOUR_S = 3_600
