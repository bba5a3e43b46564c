"""One reader per kind of log. Each gives a `Trace`."""
