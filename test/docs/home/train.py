# For a Python that puts its own directory before bin/ in PATH, as those of pyenv do.
print("trained")
