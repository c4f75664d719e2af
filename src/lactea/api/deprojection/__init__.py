"""What `deproject` and `scan` share: their options, the job that those describe, and its report."""
