"""Algorithm 2 as a state machine, with no socket and no clock inside."""
