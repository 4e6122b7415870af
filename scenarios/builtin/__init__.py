"""The generated district that runs out of the box."""
