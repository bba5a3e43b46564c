"""Exports: a whole trace as Parquet or CSV files, which any command reads back."""
