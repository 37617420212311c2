"""What only a worker runs: its turns and attempts, its watchdog and its caches."""
