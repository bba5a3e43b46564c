"""The replay step: two plain loops over arrays, `context` and then `cache`.

They run as they stand on memoryviews, or compiled by numba when the job is large. So they use
only integers, arrays and named tuples of those, and call nothing outside their own module.
"""
