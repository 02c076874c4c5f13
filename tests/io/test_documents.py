import pytest

from svbrdf.errors import UserError
from svbrdf.io.captures import read_capture


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"photos": ' + "[" * 100_000, "more than 20 levels"),
        ('{"photos": ' + "[" * 300 + "]" * 300 + "}", "more than 20 levels"),
        (" " * 5_000_000, "larger than 4 MiB"),
        ('{"version": ' + "9" * 5000 + "}", "upgrade"),
        ('{"version": NaN}', "'version' must be"),
        ("{" + "".join(f'"{key}": 0,' for key in range(100_000)) + '"7": 0}', "'7' is given twice"),
    ],
    ids=["unclosed", "deep", "large", "digits", "nan", "keys"],
)
def test_a_document_past_the_limits_is_refused(tmp_path, content, message):
    (tmp_path / "capture.json").write_text(content)
    with pytest.raises(UserError, match=message):
        read_capture(tmp_path)
