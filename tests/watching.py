"""See which pairs a cluster of threads scores."""

from srgauge.engine import scoring


def watch_scoring(monkeypatch):
    """Returns a function that gives the pairs that were scored since it was last called, or that failed to open."""
    names, plain_open, plain_plan = [], scoring.Scorer.open, scoring.Scorer.plan

    def open(self, pair):
        try:
            return plain_open(self, pair)
        except Exception:
            names.append(f"{pair.method}/{pair.name}")
            raise

    def plan(self, item, readers):
        names.append(f"{item.pair.method}/{item.pair.name}")
        return plain_plan(self, item, readers)

    monkeypatch.setattr(scoring.Scorer, "open", open)
    monkeypatch.setattr(scoring.Scorer, "plan", plan)

    def take():
        found = sorted(names)
        names.clear()
        return found

    return take
