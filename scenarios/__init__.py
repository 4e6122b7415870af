"""The world: a city, its sites, its traffic and its radio channel."""
