"""A Dask cluster of worker processes that stays on loopback, and a count of what it sends."""

import os
import re
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import chain
from unittest import mock

LOOPBACK = "127.0.0.1"
_SUMMARY = re.compile("fastlin-(summarise|merge|step|function)")
_guarding = False


def _refuse_other_hosts(event, arguments):
    if _guarding and event in ("socket.bind", "socket.connect", "socket.sendto"):
        address = arguments[1]
        if isinstance(address, tuple) and address[0] != LOOPBACK:
            raise RuntimeError(f"The test cluster must stay on {LOOPBACK}, but tried {event} on {address}.")


sys.addaudithook(_refuse_other_hosts)


def dask_setup(worker):
    """Each worker runs this as it starts."""
    global _guarding
    _guarding = True


@contextmanager
def local_client(n_workers=2):
    """The default client of a new cluster, with one thread for each worker and no dashboard."""
    import dask
    from distributed import Client, LocalCluster

    global _guarding
    options = {
        "host": LOOPBACK,
        "protocol": "tcp",
        "dashboard_address": None,
        # Even without a dashboard, the scheduler has an HTTP server, by default on a fixed port.
        "scheduler_kwargs": {"dashboard_address": f"{LOOPBACK}:0"},
        "preload": [__name__],
        "silence_logs": 50,
    }
    # By default a cluster gives up on a worker that is not back 15 s after its death, as on a busy machine.
    config = {"distributed.worker.profile.enabled": False, "distributed.deploy.lost-worker-timeout": "1h"}
    _guarding = True
    try:
        # Dask sets OMP_NUM_THREADS for its workers in this process's own environment.
        with (
            mock.patch.dict(os.environ),
            dask.config.set(config),
            LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=True, **options) as cluster,
            Client(cluster) as client,
        ):
            yield client
    finally:
        _guarding = False


def _take_transfers(dask_worker):
    transfers = list(dask_worker.transfer_outgoing_log)
    dask_worker.transfer_outgoing_log.clear()
    return transfers


@contextmanager
def traffic(client):
    """Counts the "graphs" submitted, the "passes" among them, and bytes "out" and of results "back".

    Results are fastlin's between workers, and anything fetched from them. Dask's heartbeats, and inputs that
    it moves between workers to balance their load, are left out.
    """
    counts, send = Counter(), client._send_to_scheduler

    def counting(message):
        if message["op"] == "update-graph":
            counts["graphs"] += 1
            counts["passes"] += any(_SUMMARY.search(str(key)) for key in message["keys"])
            counts["out"] += sum(memoryview(frame).nbytes for frame in message["expr_ser"].frames)
        return send(message)

    client.run(_take_transfers)
    with mock.patch.object(client, "_send_to_scheduler", counting):
        yield counts
    by_worker = client.run(_take_transfers)
    for transfer in chain.from_iterable(by_worker.values()):
        for key, size in transfer["keys"].items():
            counts["back"] += size * (bool(_SUMMARY.search(str(key))) or transfer["who"] not in by_worker)
