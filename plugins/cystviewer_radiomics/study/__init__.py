"""From a cohort to a validated signature."""
