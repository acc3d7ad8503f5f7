from srgauge.storage.text import location_of as location_of
from srgauge.storage.text import storable as storable
