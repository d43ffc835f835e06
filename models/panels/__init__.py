"""Fixed effects: a level for each unit or period, absorbed and never expanded into indicators."""
