"""The job store, the file store and the Celery workers that score jobs."""
