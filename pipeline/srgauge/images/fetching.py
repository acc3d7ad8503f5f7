"""Whether a file is fetched in one request or by range. It is decided before any of its bytes are seen."""

from srgauge.storage import files
from srgauge.storage.files import File

_SMALL_ON_DISK = 8 << 20
_SMALL_ON_A_STORE = 24 << 20  # its header and its ranges would take several round trips
_SMALL_IF_DECODED_WHOLE = 64 << 20
_DECODED_WHOLE = (".png", ".jpg", ".jpeg", ".webp", ".avif", ".bmp", ".gif")


def is_fetched_whole(file: File) -> bool:
    if file.is_folder:
        return False
    if file.size <= _SMALL_ON_DISK or (file.size <= _SMALL_ON_A_STORE and not files.is_local(file.url)):
        return True
    return file.size <= _SMALL_IF_DECODED_WHOLE and files.basename(file.url).lower().endswith(_DECODED_WHOLE)
