"""Maps, frames and sites."""
