"""One function a command. `svbrdf` itself offers each under the same name."""
