"""Shared by tests/python, which needs no framework, and tests/frameworks, which needs them all."""

import os
import signal
import sys
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[1] / "build"

# Last, so that an installed package or one on PYTHONPATH is tested in its place.
sys.path.append(str(BUILD / "package"))

# Read when JAX starts, so it must be set before any suite imports it.
os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=8")


# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def flopcast_command():
    return os.environ.get("FLOPCAST", str(BUILD / "flopcast"))
