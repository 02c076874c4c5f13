from types import SimpleNamespace

import torch

from svbrdf.training import trials


def chosen(monkeypatch, **outcomes):
    """Each path multiplies the gradient and the seconds by its two factors, or raises."""

    def rehearse(trainer, switches):
        gradient, seconds = torch.ones(4), 1.0
        for path in (path for path, on in switches.items() if on):
            if isinstance(outcomes[path], Exception):
                raise outcomes[path]
            gradient, seconds = gradient * outcomes[path][0], seconds * outcomes[path][1]
        return trials.Outcome(torch.ones(3), gradient, seconds)

    monkeypatch.setattr(trials, "rehearse", rehearse)
    trainer = SimpleNamespace(bfloat16=True)
    trials.choose_paths(trainer, list(outcomes))
    return [path for path, on in vars(trainer).items() if on]


def test_a_path_is_kept_only_if_it_agrees_and_is_faster(monkeypatch, caplog):
    assert chosen(monkeypatch, bfloat16=(1.02, 0.5), compiled=(1, 1.2), graphed=(1, 0.9)) == ["bfloat16", "graphed"]
    failure = RuntimeError("capture was refused")
    assert chosen(monkeypatch, bfloat16=(torch.nan, 0.5), compiled=(2, 0.5), graphed=failure) == []
    assert caplog.text.count("not that of the plain steps") == 2 and "capture was refused" in caplog.text
