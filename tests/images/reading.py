"""What the tests of the readers share."""

from srgauge.images.reader import Reader
from srgauge.images.sources import as_image
from srgauge.storage import files


def reader(path, **options):
    return Reader(as_image(files.find(str(path))), **options)


def decoded(path, **options):
    image = reader(path, **options)
    return image.read(image.layout.bounds)


def validity(path, **options):
    image = reader(path, **options)
    return image.valid(image.layout.bounds)


def written(path, data):
    path.write_bytes(data)
    return path
