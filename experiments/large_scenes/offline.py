"""The peers would otherwise report, install and download as they run."""

import os
import sys


def keep_peers_offline(folder):
    """Call it before importing them."""
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(folder),
        OPENVINO_TELEMETRY_OPTOUT="1",
        NNCF_CI="1",
        ORT_DISABLE_TELEMETRY="1",
    )
    sys.addaudithook(_refuse_network)


def _refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("benchmarks use no network")
