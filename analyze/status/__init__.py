"""The status line. The client runs it after every reply, so it imports no numpy as a rule."""
