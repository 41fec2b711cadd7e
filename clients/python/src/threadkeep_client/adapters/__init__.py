"""What the frameworks' adapters are built from. None of it is public."""
