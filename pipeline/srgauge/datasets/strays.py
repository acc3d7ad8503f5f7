"""Files that pair among images, but are unlikely to be images themselves, such as a ``stats.mat`` on both sides."""

from typing import TYPE_CHECKING

from srgauge.core.errors import PairError
from srgauge.datasets.entries import Listing, images
from srgauge.datasets.kinds import Kind
from srgauge.images.sources import ImageFile, Opener

if TYPE_CHECKING:
    from srgauge.images.reader import Reader


class _Stray(ImageFile):
    """Only the user knows whether it holds pixels to score, so its error gives both ways on."""

    __slots__ = ()

    def open(self, opener: Opener) -> "Reader":
        try:
            return super().open(opener)
        except PairError as error:
            raise PairError(
                f"{error}. If it is not meant to be scored, leave it out: give the references as a template with "
                "their extension, such as 'FOLDER/{name}.png'"
            ) from None


def with_strays_marked(references: Listing) -> Listing:
    """Where there are no images at all, the other files are plainly meant, and none is a stray."""
    if len(images(references.entries)) in (0, len(references.entries)):
        return references
    entries = [
        entry if entry.kind is Kind.IMAGE else entry._replace(file=_Stray.of(entry.file))
        for entry in references.entries
    ]
    return references._replace(entries=entries)
