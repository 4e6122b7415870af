"""One module for each command that runs something."""
