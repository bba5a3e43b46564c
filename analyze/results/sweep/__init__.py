"""The answer of `sweep`, and the small sweep behind other results' plots and sliders."""
