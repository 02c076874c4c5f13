"""Reading YAML as text, lists and mappings, within limits on its size and depth."""

from collections import Counter
from typing import Any

import yaml

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 50_000
"""With every alias written out. A long text counts once for each 100 characters."""


def parse_yaml(text: str | bytes) -> Any:
    """Raises only `yaml.YAMLError`."""
    if len(text) > MAX_BYTES:
        raise yaml.YAMLError(f"it is larger than {MAX_BYTES >> 20} MiB")
    try:
        return yaml.load(text, _Loader)
    except (ValueError, OverflowError) as error:  # PyYAML lets these out of an escape such as \U99999999.
        raise yaml.YAMLError(f"{error}; write / in paths") from None


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, for its field's type to read: YAML takes 1e-3 for text and 010 for 8."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[Any, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """An alias counts as all that it stands for: nine lines of nine aliases each are 400 million values."""
        if self._depth > MAX_DEPTH:
            raise yaml.YAMLError(f"it is nested more than {MAX_DEPTH} levels deep")
        before = self._values
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        own = 1 + len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 1
        self._values += self._sizes.get(node, own)
        self._sizes.setdefault(node, self._values - before)
        if self._values > MAX_VALUES:
            raise yaml.YAMLError(f"it holds more than {MAX_VALUES} values, with its aliases written out")
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if twice := [key for key, count in Counter(key.value for key, _ in node.value).items() if count > 1]:
            raise yaml.YAMLError(f"'{twice[0]}' is given twice")
        return mapping
