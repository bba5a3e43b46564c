"""One result, many renderings. These modules format; they do not compute."""
