- id: ctxsim-check
  name: ctxsim check
  description: Replay the committed traces under this repository's settings, against its budgets.
  entry: ctxsim check
  language: python
  pass_filenames: false
  # A filter by file would miss the commit that only deletes one.
  always_run: true
