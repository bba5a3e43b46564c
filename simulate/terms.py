"""Constants that traces, settings and wording share. They load without numpy."""

MAIN = "main"
"""The agent type of a main conversation."""
UNKNOWN_TYPE = "unknown"
"""That of a subagent whose log names none."""

FIVE_MINUTES_S = 300
HOUR_S = 3_600

TIME_BITS = 42
"""They hold any time in milliseconds, and leave room for a row number in the same integer."""
CLIENT_BYTES_PER_TOKEN = 4
"""How clients size text that they have not sent yet."""

NO_CHANGE_USD = 1e-9
"""A smaller amount is an error of rounding."""
