"""The shipped YAML configs and their schema."""
