"""The tracking store and other databases: opening them, and keeping their passwords secret."""
