"""One thin module a command: parse, call `svbrdf.api`, print. Nothing here imports torch at the top."""
