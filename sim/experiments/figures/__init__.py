"""The tracking paper's figures, one experiment to a module."""
