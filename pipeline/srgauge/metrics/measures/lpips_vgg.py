"""LPIPS, version 0.1, on VGG16."""

from srgauge.metrics.learned import networks, published
from srgauge.metrics.measures.lpips import Lpips

MEASURE = Lpips(
    "lpips_vgg", "LPIPS-VGG", network=networks.VGG16, trunk=published.VGG16, calibration=published.LPIPS_VGG16
)
