"""Budgets, and how a run is judged against them. docs/ci.md states the rules."""
