"""Open an image file by its contents, and read it by region."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from srgauge.core.errors import PairError, StorageError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, InMemory, Layout
from srgauge.core.logs import quieten_decoders
from srgauge.images.formats import catalogue
from srgauge.images.formats.image import Blob, Directions, Image, require_holdable, unsupported
from srgauge.storage import background, files
from srgauge.storage.files import File


class Header(NamedTuple):
    """What a file's header says, in a form that can pass between processes.

    ``piece_shape`` is the shape of the pieces that the file stores separately, or None if it is decoded whole.
    ``piecewise`` says that one reader fetches it in several requests, between which it could change.
    """

    layout: Layout
    codec: str
    lossy: bool
    subsampling: str | None
    size: int
    piece_shape: tuple[int, int] | None
    orientation: int
    piecewise: bool = False

    @property
    def bpp(self) -> float:
        return 8 * self.size / (self.layout.height * self.layout.width)


class Reader:
    """One open image. It keeps the last region that it fetched, so nothing is decoded twice."""

    def __init__(
        self,
        file: File,
        channel_axis: int | None = None,
        *,
        upright: bool = False,
        grey: bool = False,
        data: bytes | None = None,
    ) -> None:
        """``upright`` applies the EXIF orientation. ``grey`` says that all channels hold the same grey image.

        ``data`` is the whole file, if that has been fetched.
        """
        quieten_decoders()
        self.file = file
        try:
            blob = None if file.is_folder else Blob(file, data)
            image = catalogue.open_file(blob, channel_axis) if blob else catalogue.open_folder(file, channel_axis)
            if upright and image.orientation != 1:
                image = _upright(image)
            if grey and image.layout.channels == 3:
                image = _grey(image)
        except Exception as error:
            raise self._explain(error) from None
        self._begin(image, blob, size=blob.size if blob else file.size, piecewise=blob is None or blob.piecewise)

    def _begin(self, image: Image, blob: Blob | None, *, size: int, piecewise: bool) -> None:
        self.layout, self._image, self._blob = image.layout, image, blob
        self.header = Header(
            layout=image.layout,
            codec=image.codec,
            lossy=image.lossy,
            subsampling=image.subsampling,
            size=size,
            piece_shape=image.piece_shape,
            orientation=image.orientation,
            piecewise=piecewise,
        )
        self._held: InMemory | None = None
        self._find_validity: Callable[[], Array | None] | None = None  # set until the validity is first asked for
        self._validity: Array | None = None

    def read(self, region: Region) -> Array:
        """A region as ``(y, x, channel)``, with alpha last if there is any."""
        return self._hold(region).read(region)

    def valid(self, region: Region) -> Array | None:
        """Boolean ``(y, x)``, false where the file declares that it has no data. None if it has data throughout."""
        if self._image.valid is None:
            return None
        held = self._hold(region)
        if self._find_validity:
            try:
                self._validity, self._find_validity = self._find_validity(), None
            except Exception as error:
                raise self._explain(error) from None
        if self._validity is None:
            return None
        valid = self._validity[region.within(held.region)]
        return None if valid.all() else valid

    @property
    def digest(self) -> bytes | None:
        """The XXH3-128 of the file's bytes, if they have been fetched whole."""
        return self._blob.digest if self._blob else None

    def require_same_meaning(self, other: "Reader") -> None:
        """Refuse a pair whose files declare different units for their samples, or axes that run opposite ways."""
        ours, theirs = self._image.calibration, other._image.calibration
        if ours != theirs:
            # Integers cannot be values that have a fractional scale, so they are samples whose scale was not copied.
            declared = ours or theirs
            same_integers = self.layout.dtype == other.layout.dtype and self.layout.dtype.kind in "iu"
            if (ours and theirs) or not (same_integers and declared and declared.fractional):
                raise PairError(
                    f"{self.file.url} declares {ours or 'no scale or offset'} for its samples, and {other.file.url} "
                    f"{theirs or 'none'}; declare the same in both, or apply each file's own, for example with "
                    "`gdal_translate -unscale -ot Float32 IN OUT`"
                )
        if self._image.directions and other._image.directions:
            axis = self._directions().opposed(other._directions())
            if axis:
                raise PairError(
                    f"the {axis} coordinates of {self.file.url} and {other.file.url} run in opposite directions; "
                    "save both in the same order, for example with xarray's sortby"
                )

    def _directions(self) -> Directions:
        assert self._image.directions
        try:
            return self._image.directions()
        except Exception as error:
            raise self._explain(error) from None

    def _hold(self, region: Region) -> InMemory:
        image, layout = self._image, self.layout
        if self._held is None or (image.piece_shape and region.clip(self._held.region) != region):
            self._held = self._validity = self._find_validity = None  # free the old pixels before fetching new ones
            fetched = region if image.piece_shape else layout.bounds
            try:
                stored = image.read(fetched)
                pixels = image.convert(stored) if image.convert else stored
                if pixels.shape != (*fetched.shape, layout.samples):
                    raise ValueError(f"its header does not describe its pixels, of shape {pixels.shape}")
            except Exception as error:
                raise self._explain(error) from None
            self._held = InMemory(layout=layout, region=fetched, array=pixels)
            if image.valid:
                self._find_validity = partial(image.valid, fetched, stored)
        return self._held

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, StorageError):
            return error
        if isinstance(error, NotImplementedError | ImportError):
            error = unsupported(f"uses a rare feature of its format ({error})", "convert it to PNG, TIFF or NPY")
        if isinstance(error, PairError):
            return PairError(f"{self.file.url} {error}")
        if isinstance(error, MemoryError):
            return PairError(f"{self.file.url} does not fit in memory; use fewer --workers, or convert it to tiles")
        # Decoders raise all manner of exceptions on damaged input.
        return PairError(f"{self.file.url} is damaged or cut short ({error}); copy or save it again")


class DerivedReader(Reader):
    """An image that is computed from another as it is read. ``digest`` stands for how."""

    def __init__(self, origin: Reader, image: Image, *, digest: bytes) -> None:
        self.file, self._digest = origin.file, digest
        self._begin(image, None, size=0, piecewise=False)

    @property
    def digest(self) -> bytes:
        return self._digest

    def _explain(self, error: Exception) -> Exception:
        return error  # the origin has explained its own


def read_together(readers: Sequence[Reader], region: Region) -> None:
    """Have each reader hold its part of a region. Those that must wait for a store do so at the same time."""

    def read(reader: Reader) -> None:
        if not (part := region.clip(reader.layout.bounds)).empty:
            reader.read(part)

    for reader in readers:
        if isinstance(reader, DerivedReader):  # first, since it leaves its origin holding the region and more
            read(reader)
    if sum([reader.header.piecewise and not files.is_local(reader.file.url) for reader in readers]) > 1:
        list(background.each(read, readers))
    else:
        for reader in readers:
            read(reader)


def _upright(image: Image) -> Image:
    """The image as its EXIF orientation says to show it."""
    stored, code = require_holdable(image.layout), image.orientation
    layout = stored._replace(height=stored.width, width=stored.height) if code > 4 else stored
    flips = slice(None, None, -1 if code in (3, 4, 7, 8) else 1), slice(None, None, -1 if code in (2, 3, 6, 7) else 1)

    def transposed(array: Array) -> Array:
        return array.swapaxes(0, 1) if code > 4 else array

    def read(region: Region) -> Array:
        return transposed(image.read(stored.bounds))[flips]

    def valid(region: Region, samples: Array) -> Array | None:
        found = image.valid(stored.bounds, transposed(samples[flips])) if image.valid else None
        return None if found is None else transposed(found)[flips]

    return image._replace(layout=layout, read=read, valid=valid, piece_shape=None, orientation=1, directions=None)


def _grey(image: Image) -> Image:
    def convert(stored: Array) -> Array:
        return (image.convert(stored) if image.convert else stored)[:, :, 1:2]

    return image._replace(layout=image.layout._replace(channels=1), convert=convert)
