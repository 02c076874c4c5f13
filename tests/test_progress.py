import sys

from tqdm import tqdm

from svbrdf import progress


def test_a_file_gets_whole_lines_and_only_when_the_work_is_long(capsys, monkeypatch):
    assert list(progress.progress_bar(range(3), "Quick")) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 1e-9)
    for _ in progress.progress_bar(range(2), "Outer"):
        list(progress.progress_bar(range(2), "Inner"))
    written = capsys.readouterr().err
    assert "Outer: 50% after 00:00\n" in written and "\r" not in written and "\x1b" not in written


def test_a_message_does_not_repeat_the_line(capsys):
    for name in progress.progress_bar("ab", "Photos"):
        tqdm.write(name, file=sys.stderr)
    assert capsys.readouterr().err == "a\nb\n"
