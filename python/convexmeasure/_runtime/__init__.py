"""What every long call shares: its goal, threads, deadline and executor."""
