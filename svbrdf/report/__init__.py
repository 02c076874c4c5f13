"""The test report, and preview pictures."""
