"""What zip and tar have in common: an index of members, and a limit on what may be unpacked."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from srgauge.storage.failures import Lasting
from srgauge.storage.store import Span

_ALWAYS_UNPACKED = 1 << 30
_MOST_EXPANSION = 200


class Member(NamedTuple):
    """A file in an archive. ``modified`` is in seconds, and ``link`` is the member that it stands for.

    ``start`` is where its header begins and ``stop`` is at or after the end of its data. ``check`` is a checksum:
    of the content in a zip, and of the header in a tar.
    """

    size: int
    modified: int
    start: int
    stop: int
    check: int
    packed: int = 0
    method: int = 0
    link: str | None = None


class Archive(Protocol):
    members: dict[str, Member]
    is_copied: bool
    """Whether members come from a copy, so that reading one cannot show that the archive was replaced."""

    def state(self, member: Member) -> str:
        """Changes whenever the member's content may have."""

    def stream(self, member: Member, span: Span | None) -> Iterator[bytes]: ...


class Damaged(Lasting):
    def __init__(self, finding: str) -> None:
        super().__init__(f"the archive is damaged or cut short ({finding}), so copy or pack it again")


def require_no_bomb(*, unpacked: int, packed: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed):
        raise Lasting(
            f"the archive holds data that unpacks to over {_ALWAYS_UNPACKED >> 30} GiB and {_MOST_EXPANSION} times "
            "its size; if that is meant, unpack it yourself"
        )


def tidied(name: str) -> str:
    """Without the ``./`` or ``/`` that some tools put first."""
    if "./" not in name and "//" not in name and name[:1] != "/":
        return name
    return "/".join(part for part in name.split("/") if part not in ("", "."))
