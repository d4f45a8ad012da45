"""Every link within the manual leads to a file, and to a heading that the file has."""

import re
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors_of(page):
    """As GitHub makes them, which numbers those that repeat."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    plain = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {*plain, *(f"{name}-{i}" for name in plain for i in range(1, plain.count(name)))}


class LinksTest(unittest.TestCase):
    def test_no_link_is_broken(self):
        links = [
            (page, link)
            for pattern in ("*.md", "docs/**/*.md", "models/*.md")
            for page in REPOSITORY.glob(pattern)
            for link in re.findall(r"\]\(([^):\s]+)\)", prose_of(page))
        ]
        self.assertGreater(len(links), 100)
        for page, link in links:
            with self.subTest(page=str(page.relative_to(REPOSITORY)), link=link):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                self.assertTrue(target.exists())
                if anchor:
                    self.assertIn(anchor, anchors_of(target))


if __name__ == "__main__":
    unittest.main()
