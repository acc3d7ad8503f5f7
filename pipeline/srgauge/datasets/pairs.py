"""What the user asked to compare, and the pairs that it comes to."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from srgauge.core.identity import Identity, examples
from srgauge.core.quantities import DataRange
from srgauge.images.sources import ImageSource


@dataclass(frozen=True)
class Selection:
    """One reference location with its reconstructions, or one manifest. Locations are absolute.

    ``methods`` labels the reconstructions, in order. ``budgets`` replaces them with encodings of the
    reference, each a codec and its bits per pixel. ``bicubic`` adds that baseline to them, and there may then be
    none. ``relative`` has each location that was given as a relative path, with that path.
    """

    reference: str | None = None
    reconstructions: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    manifest: str | None = None
    mask: str | None = None
    dataset: str | None = None
    scale: int | None = None
    budgets: tuple[tuple[str, float], ...] = ()
    bicubic: bool = False
    relative: tuple[tuple[str, str], ...] = ()


class Problem(NamedTuple):
    """Why a pair cannot be scored, as its row will say."""

    status: Literal["missing", "error"]
    error: str


class Pair(NamedTuple):
    """A reference and a reconstruction. The first five fields are its ``identity``.

    ``problem`` is set if listing already shows that it cannot be scored, as when it is missing.
    ``extras`` holds a manifest's own columns, and ``data_range`` the range that it gives this pair.
    """

    dataset: str | None
    method: str
    scale: int | None
    group: str | None
    name: str
    reference: ImageSource
    reconstruction: ImageSource | None
    mask: ImageSource | None = None
    problem: Problem | None = None
    extras: dict[str, object] | None = None
    data_range: DataRange | None = None

    @property
    def identity(self) -> Identity:
        return Identity(dataset=self.dataset, method=self.method, scale=self.scale, group=self.group, name=self.name)


class Located(NamedTuple):
    """The pairs of one location of reconstructions. ``method`` is its own label, which its files may refine."""

    location: str
    method: str
    pairs: list[Pair]


class Unscored(NamedTuple):
    """Files that may hold pixels and that no pair uses. No location holds a secret.

    Attributes:
        files: How many there are.
        examples: The first ten.
        folders: The folders of reconstructions of which nothing at all is scored. Any makes a run incomplete.

    Example:
        >>> srgauge.open_run("demo-run").unscored
        Unscored(files=0, examples=(), folders=())
    """

    files: int = 0
    examples: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()

    def notes(self) -> list[str]:
        """The same in sentences, as a summary prints them.

        Example:
            >>> srgauge.Unscored(files=1, examples=("sr/extra.png",)).notes()
            ['Files in no pair, and so not scored (1): sr/extra.png.']
        """
        notes = []
        if self.files:
            more = ", ..." if self.files > 3 else "."
            notes.append(f"Files in no pair, and so not scored ({self.files:,}): {', '.join(self.examples[:3])}{more}")
        if self.folders:
            notes.append(f"Nothing is scored in {examples(self.folders)}, so the run is incomplete.")
        return notes
