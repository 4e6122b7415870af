"""The cached stages: traffic, rays and students."""
