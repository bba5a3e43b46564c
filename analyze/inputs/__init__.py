"""What users give a command: options, their values, and files of scenarios and prices."""
