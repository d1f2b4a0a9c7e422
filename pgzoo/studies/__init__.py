"""Many runs at once: comparing, reporting, tuning and measuring gradients. See docs/studies.md."""
