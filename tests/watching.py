"""See which pairs a cluster of threads scores."""

from srgauge.engine import scoring


def watch_scoring(monkeypatch):
    """Returns a function that gives the pairs that were opened since it was last called."""
    opened, plain = [], scoring.Scorer.open
    monkeypatch.setattr(
        scoring.Scorer, "open", lambda self, pair: opened.append(f"{pair.method}/{pair.name}") or plain(self, pair)
    )

    def take():
        names = sorted(opened)
        opened.clear()
        return names

    return take
