"""The text that the scripted model writes and reads. It compresses well."""

# The client estimates this line at 2.89 characters per token, close to its 3.0 for English.
LINE = " ".join(["alpha bravo, delta gamma, kappa lambda, omega sigma, theta zeta."] * 2)


def prose(size_bytes: float) -> str:
    """Exactly this many bytes. It never ends in a space, which the client would trim."""
    size = int(size_bytes)
    body = ((LINE + "\n") * (size // len(LINE) + 1))[:size]
    return body[:-1] + "a" if body[-1:].isspace() else body
