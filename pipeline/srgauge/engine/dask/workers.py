"""A command's cluster, which is reached only once there is work for it."""

import contextlib
import sys
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from srgauge.engine.dask.channel import Channel
from srgauge.engine.dask.cluster import Cluster
from srgauge.storage import background


class Workers(contextlib.ExitStack):
    """Closing lets go of the cluster, which may then be reached again."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster = cluster
        self._channels: list[Channel] = []
        self._starting: list[Future[Channel]] = []

    def channel(self, weight: int = sys.maxsize) -> Channel:
        """``weight`` is the work to be done, which bounds the workers of an embedded cluster that is yet to start."""
        if self._starting:
            self._starting[0].result()
        return self._reach(weight)

    def begin_starting(self, weight: int) -> None:
        """Start the cluster while the caller waits for something else. ``channel`` reports any failure."""
        if not self._channels:
            self._starting.append(background.start(partial(self._reach, weight)))

    def __exit__(self, *details: Any) -> bool | None:
        wait(self._starting)
        self._starting.clear()
        return super().__exit__(*details)

    def _reach(self, weight: int) -> Channel:
        if not self._channels:
            client = self.enter_context(self._cluster.connect(weight))
            self._channels.append(self.enter_context(contextlib.closing(Channel(client, self._cluster.wait))))
            self.callback(self._channels.clear)
        return self._channels[0]
