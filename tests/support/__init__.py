"""What the tests stand on: real servers, real databases, and a thin client."""
