"""Learning: from snapshots with positions to a student for each station."""
