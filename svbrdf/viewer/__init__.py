"""The WebGL viewer that `svbrdf view`, the app and the test report show."""
