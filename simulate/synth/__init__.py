"""Work that has not happened yet: a workload is drawn into a draft, which the replay then runs."""
