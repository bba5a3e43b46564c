"""The replay step: two plain loops over arrays, `context` and then `cache`. `loops` drives them.

They run as they stand on memoryviews, or compiled when the job is large. So they use only
integers, arrays and named tuples of those, and call nothing outside this package. Compiled, an
array is a bare pointer: it has no length, cannot be iterated over, and takes no negative index.
"""
