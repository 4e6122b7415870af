"""The driver: builds what is missing, starts the stations, replays, scores and reports."""
