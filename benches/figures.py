"""Draws docs/images/migration.svg from a run of the test against real servers."""

import json
import os
import subprocess
import sys

from matplotlib import pyplot, ticker

from harness import ROOT, SCRATCH


def main() -> None:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    data = SCRATCH / "migration.jsonl"
    data.write_text("")
    test = ROOT / "bindings" / "python" / "tests" / "test_real_migration.py"
    environment = os.environ | {"MEMTWIN_FIGURES": str(data)}
    subprocess.run([sys.executable, "-m", "pytest", test], env=environment, check=True)

    pyplot.rcParams.update(
        {"svg.fonttype": "none", "font.family": "sans-serif", "svg.hashsalt": "memtwin"}
    )
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
    for panel, line in zip(panels, data.read_text().splitlines(), strict=True):
        client, measured, predicted = json.loads(line)
        worst = max(abs(a - b) for a, b in zip(measured, predicted, strict=True))
        print(f"{client}: off by at most {100 * worst:.2f} points")
        middles = [index + 0.5 for index in range(len(measured))]
        panel.stairs(predicted, baseline=None, color="#0072b2", linewidth=2, label="Predicted")
        panel.plot(middles, measured, "o", color="#e69f00", markersize=4, label="Measured")
        for at, label in [(6, " add"), (12, " fail")]:
            panel.axvline(at, color="#888", linestyle="--", linewidth=1)
            panel.text(at, 0.03, label, transform=panel.get_xaxis_transform())
        panel.set(title=client, xlabel="Intervals of 20,000 reads", xticks=range(0, 19, 3))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Hit ratio")
    panels[0].yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    panels[1].legend(frameon=False, loc="center right")
    figure.savefig(ROOT / "docs" / "images" / "migration.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
