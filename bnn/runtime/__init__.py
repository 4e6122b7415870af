"""What a station needs to run its student. Nothing here imports torch."""
