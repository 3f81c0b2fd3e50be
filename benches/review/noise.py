"""How often an honest upgrade has a finding: whole trees, from one month to the next."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

from store import Server, Store, shared_caches

MONTHS = [f"2026-{month:02}-01" for month in range(6, 13)]
# The rules were adjusted while looking at these servers' upgrades.
SEEN = [
    Server("npm", "@modelcontextprotocol/server-filesystem"),
    Server("npm", "@modelcontextprotocol/server-memory"),
    Server("npm", "@modelcontextprotocol/server-sequential-thinking"),
    Server("npm", "@modelcontextprotocol/server-everything"),
    Server("npm", "@playwright/mcp"),
    Server("npm", "@upstash/context7-mcp"),
    Server("npm", "@notionhq/notion-mcp-server"),
    Server("npm", "tavily-mcp"),
    Server("npm", "firecrawl-mcp"),
    Server("npm", "@supabase/mcp-server-supabase"),
    Server("npm", "@brave/brave-search-mcp-server"),
    Server("npm", "chrome-devtools-mcp"),
    Server("pypi", "mcp-server-time"),
    Server("pypi", "mcp-server-fetch"),
    Server("pypi", "mcp-server-git"),
    Server("pypi", "duckduckgo-mcp-server"),
]
# These were first measured once the rules were fixed.
UNSEEN = [
    Server("npm", "figma-developer-mcp"),
    Server("npm", "@sentry/mcp-server"),
    Server("npm", "exa-mcp-server"),
    Server("npm", "airtable-mcp-server"),
    Server("pypi", "awslabs.aws-documentation-mcp-server"),
    Server("pypi", "mcp-atlassian"),
]


def reviews_of(binary: Path, work: Path, server: Server) -> list[dict[str, Any]]:
    """Those of the months in which its tree changed."""
    reviews = []
    for month, next_month in pairwise(MONTHS):
        store = Store(binary, work / f"{server.name}-{month}", [server], shared_caches(work))
        if store.install_first_trees(month) and (review := store.review(next_month))["verdict"]:
            reviews.append(review)
            (store.folder / "review.json").write_text(json.dumps(review, indent=1))
    return reviews


def summary(title: str, reviews: list[dict[str, Any]]) -> str:
    quiet = sum(review["verdict"] == "quiet" for review in reviews)
    counts = [len(review["findings"]) for review in reviews]
    share = f"{quiet / len(reviews):.0%}" if reviews else "-"
    return (
        f"{title:45} {len(reviews):3} upgrades  {quiet:3} quiet ({share:>4})"
        f"  most findings {max(counts, default=0):2}  over 8: {sum(count > 8 for count in counts)}"
    )


def measure(binary: Path, work: Path) -> None:
    with ThreadPoolExecutor(2) as pool:
        found = dict(
            zip(
                SEEN + UNSEEN,
                pool.map(lambda it: reviews_of(binary, work, it), SEEN + UNSEEN),
                strict=True,
            )
        )
    for server, reviews in found.items():
        print(summary(server.package, reviews))
    for title, servers in [
        ("seen while tuning", SEEN),
        ("not seen while tuning", UNSEEN),
        ("all", SEEN + UNSEEN),
    ]:
        print(summary(title, [review for server in servers for review in found[server]]))
    kinds = Counter(
        finding["kind"]
        for reviews in found.values()
        for it in reviews
        for finding in it["findings"]
    )
    print(", ".join(f"{number} {kind}" for kind, number in kinds.most_common()))
