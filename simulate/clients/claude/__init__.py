"""Claude Code's own rules: its settings, their precedence and the trigger they lead to."""
