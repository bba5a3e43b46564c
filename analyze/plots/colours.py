"""One meaning per colour, in every plot and on the page.

The hues are Okabe and Ito's where those suffice. All are mid-tones, for light and dark grounds.
"""

RECORDED = "#8a9099"
REPLAYED = "#1f7fc4"
GUIDE = "#808080"

UNCACHED = "#6a51c7"
READ = "#7cc4f0"
WRITE_5M = "#f0c846"
WRITE_1H = "#96700f"
OUTPUT = "#009e73"
SEARCH = "#c4c4c4"
SUMMARY = "#cc79a7"
PREMIUM = "#d55e00"
OVER = PREMIUM
"""Past a line that costs money: a budget's, or the recorded cost."""
