"""What a process tells its operator: metrics and logs. Neither holds stored content or a stream's name."""
