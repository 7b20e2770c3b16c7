"""What a run measured, and its form as JSON."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Row:
    """One case. An engine has a time only if its result was right."""

    group: str
    name: str
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over primfuse's."""
        peers = [time for engine, time in self.seconds.items() if engine != "primfuse"]
        return min(peers) / self.seconds["primfuse"] if peers and "primfuse" in self.seconds else None


@dataclass
class Results:
    setup: str
    rows: list[Row] = field(default_factory=list)

    def groups(self) -> dict[str, list[Row]]:
        return {row.group: [r for r in self.rows if r.group == row.group] for row in self.rows}

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")


def load(paths: list[Path]) -> Results:
    """Joins runs of one setup. A repeated case gets each engine's median, and keeps any run's error."""
    setups: set[str] = set()
    repeats: dict[tuple[str, str], list[Row]] = {}
    for path in paths:
        try:
            saved = json.loads(path.read_text())
            setups.add(saved["setup"])
            for row in (Row(**fields) for fields in saved["rows"]):
                repeats.setdefault((row.group, row.name), []).append(row)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} does not hold saved results: {error}") from error
    if len(setups) > 1:
        raise ValueError("cannot join runs of different setups:\n" + "\n".join(sorted(setups)))
    results = Results(setups.pop())
    for (group, name), rows in repeats.items():
        errors = {engine: why for row in rows for engine, why in row.errors.items()}
        engines = dict.fromkeys(e for row in rows for e in row.seconds if e not in errors)
        seconds = {e: statistics.median(r.seconds[e] for r in rows if e in r.seconds) for e in engines}
        results.rows.append(Row(group, name, seconds, errors))
    return results
