"""ZeroMQ and the actor around the state machine."""
