"""The networks, and how each is trained into a student."""
