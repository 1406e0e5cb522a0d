"""How long `flopcast ui` takes from a slider's move to the drawn answer, in Chromium.

It needs playwright and scripts/packages-browser.txt.
"""

import os
import statistics
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/frameworks"))

from browser import answered, chromium, running_ui  # noqa: E402

COMMAND = os.environ.get("FLOPCAST", str(ROOT / "build/flopcast"))
CASES = [
    ("view=train&model=llama-3.1-70b", "tokens"),
    ("view=train&model=deepseek-v3", "tokens"),
    ("view=serve&model=llama-3.1-70b", "rate"),
    ("view=serve&model=deepseek-v3", "rate"),
    ("view=matmul", "m"),
]
MOVE = """([name, step]) => new Promise((resolve) => {
  const slider = document.getElementById(`${name}-slider`), start = performance.now();
  slider.value = Number(slider.value) + step;
  slider.dispatchEvent(new Event('input'));
  const drawn = () => requestAnimationFrame(() => resolve(performance.now() - start));
  new MutationObserver(drawn).observe(document.getElementById('answer'), {childList: true});
})"""

with running_ui(COMMAND) as site, chromium() as browser:
    for state, slider in CASES:
        page = browser.new_page()
        page.goto(f"{site}#{state}")
        answered(page)
        times = [page.evaluate(MOVE, [slider, step]) for step in (-2, 1, 2, 1, 1)]
        print(f"{state:34} median {statistics.median(times):5.0f} ms, slowest {max(times):5.0f} ms")
        page.close()
