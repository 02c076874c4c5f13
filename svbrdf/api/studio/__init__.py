"""Everything that `svbrdf app` does, without the web. `studio.Studio` is the way in."""
