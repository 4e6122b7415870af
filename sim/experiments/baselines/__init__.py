"""The methods that the default is compared with, on a scenario's own snapshots."""
