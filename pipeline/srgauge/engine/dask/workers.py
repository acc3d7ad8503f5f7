"""A command's cluster, which is reached only once there is work for it."""

import contextlib
import sys

from srgauge.engine.dask.channel import Channel
from srgauge.engine.dask.cluster import Cluster


class Workers(contextlib.ExitStack):
    """Closing lets go of the cluster, which may then be reached again."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster = cluster
        self._channels: list[Channel] = []

    def channel(self, weight: int = sys.maxsize) -> Channel:
        """``weight`` is the work to be done, which bounds the workers of an embedded cluster that is yet to start."""
        if not self._channels:
            client = self.enter_context(self._cluster.connect(weight))
            self._channels.append(self.enter_context(contextlib.closing(Channel(client, self._cluster.wait))))
            self.callback(self._channels.clear)
        return self._channels[0]
