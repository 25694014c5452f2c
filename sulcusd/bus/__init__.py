"""One tenant's presence, territory, intents and events: rules with no I/O, where time is an argument."""
