"""Put the figures between their markers in the docs."""

from .bench import PROJECT, say

PERFORMANCE = PROJECT / "docs" / "performance.md"
CHART = PERFORMANCE.with_suffix(".svg")
PAGES = {"headline": PROJECT / "README.md"}  # every other block is in PERFORMANCE


def publish(name: str, block: str) -> None:
    page = PAGES.get(name, PERFORMANCE)
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    before, opening, rest = text.partition(f"<!-- bench:{name} -->")
    _, closing, after = rest.partition(f"<!-- /bench:{name} -->")
    if closing:
        page.write_text(f"{before}{opening}\n\n{block}\n\n{closing}{after}", encoding="utf-8")
    else:
        say(f"{page.name} has no pair of bench:{name} markers, so that block was not saved")
