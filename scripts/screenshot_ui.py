#!/usr/bin/env python3
"""Remakes docs/images/ui.png. It needs playwright and scripts/packages-browser.txt."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/frameworks"))

from browser import answered, chromium, running_ui  # noqa: E402

COMMAND = os.environ.get("FLOPCAST", str(ROOT / "build/flopcast"))

with running_ui(COMMAND) as site, chromium() as browser:
    page = browser.new_page(viewport={"width": 1200, "height": 1000}, device_scale_factor=1.5)
    page.goto(f"{site}#view=train")
    chart = answered(page).locator("main .card").first.bounding_box()
    top = {"x": 0, "y": 0, "width": 1200, "height": chart["y"] + chart["height"] + 14}
    picture = page.screenshot(clip=top, full_page=True)

small = subprocess.run(["pngquant", "--nofs", "-"], input=picture, capture_output=True, check=True)
(ROOT / "docs/images/ui.png").write_bytes(small.stdout)
