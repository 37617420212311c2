"""What the API and the workers share: jobs, sweeps and leases in Redis, and the stored files."""
