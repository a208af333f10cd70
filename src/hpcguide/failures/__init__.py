"""Why a job failed: the catalogue of failures, and the readers of logs and schedulers."""
