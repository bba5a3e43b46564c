"""Measurements that the docs quote. They are run by hand, not by CI."""
