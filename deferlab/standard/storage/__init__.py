"""The sensors of S3 and Google Cloud Storage, and their hooks' calls that ask what exists."""
