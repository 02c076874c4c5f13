"""Hand-held shots to a capture: the printed frame, its markers, the pose, rectifying."""
