"""The steps that made a material, under "source" in its material.json. The record stays small after any number."""

from typing import Any

MAX_STEPS = 100
_MAX_DEPTH = 8


def earlier_steps(source: dict[str, Any]) -> dict[str, Any]:
    """What a new step adds to its record, given the record of the material that it starts from.

    "from" is the step before it, and "before" lists the older ones, newest first. A long list keeps its first step.
    """
    steps = all_steps(source)
    if len(steps) > MAX_STEPS:
        steps = [*steps[: MAX_STEPS - 1], steps[-1]]
    return {key: value for key, value in (("from", steps and steps[0]), ("before", steps[1:])) if value}


def all_steps(source: Any) -> list[Any]:
    """Newest first. Version 0.1.0 nested each step in the "from" of the next."""
    if not source or not isinstance(source, dict):
        return []
    own = {key: value for key, value in source.items() if key not in ("from", "before")}
    older = source["before"] if isinstance(source.get("before"), list) else []
    return [_pruned(own), *all_steps(source.get("from")), *(_pruned(step) for step in older if isinstance(step, dict))]


def _pruned(value: Any, depth: int = _MAX_DEPTH) -> Any:
    """Another program's record may be nested so deeply that ours would not be read back."""
    if isinstance(value, dict):
        return {key: _pruned(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_pruned(item, depth - 1) for item in value] if depth else None
    return value
