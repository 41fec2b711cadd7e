"""Other services that Threadkeep calls."""
