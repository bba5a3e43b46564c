"""Run lifted work under one scenario or many. The loops themselves are in `steps`."""
