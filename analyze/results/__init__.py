"""What each command answers, as figures and as a page."""
