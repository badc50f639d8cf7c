"""Whether a page or picture can be read: its smallest type, its overflow, and axe-core's checks."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from tests.support.places import absent

PHONE, DESK, PAPER = 360, 1200, 688
"""Widths in pixels. The last is A4 within margins of 14 mm."""
SMALLEST_PIXELS, SMALLEST_POINTS = 11, 8
_PDF_ZOOM = 3
_FAULTS = """([smallest, canScroll]) => {
  const faults = [], root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`the page is ${root.scrollWidth} px wide`);
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), range = document.createRange();
  while (texts.nextNode()) {
    const owner = texts.currentNode.parentElement, text = texts.currentNode.data.trim().slice(0, 60);
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (!text || !box.width || !owner.checkVisibility({ visibilityProperty: true })) continue;
    let isForScreenReaders = false, isCut = false, isScrolled = false;
    for (let frame = owner; frame !== root; frame = frame.parentElement) {
      const overflow = getComputedStyle(frame).overflowX, edge = frame.getBoundingClientRect();
      isScrolled ||= canScroll && ["auto", "scroll"].includes(overflow);
      if (overflow === "visible" || isScrolled) continue;
      isForScreenReaders ||= edge.width <= 1;
      isCut ||= box.left < edge.left - 1 || box.right > edge.right + 1;
      isCut ||= box.top < edge.top - 2 || box.bottom > edge.bottom + 2;
    }
    if (isForScreenReaders) continue;
    const { a, b } = owner.getScreenCTM?.() ?? { a: 1, b: 0 };
    const size = parseFloat(getComputedStyle(owner).fontSize) * Math.hypot(a, b);
    if (size < smallest - 0.01) faults.push(`${text} is set in ${size.toFixed(1)} px`);
    if (isCut) faults.push(`${text} is cut off`);
  }
  return faults;
}"""
_VIOLATIONS = """async () => (await axe.run({ resultTypes: ["violations"], preload: false })).violations.map(
  ({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`
)"""
_AROUND_A_PICTURE = """<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>Picture</title>
<style>body {{ margin: 0 }} @media screen {{ div {{ overflow: auto }} }}</style>
<main><h1>Picture</h1><div tabindex="0">{}</div></main></html>"""


def assert_legible(tab, text, suffix=".html"):
    """Open a page or an SVG picture, and check it on a phone, at a desk and on paper."""
    if suffix == ".svg":
        assert smallest_printed_type(tab.open(text, suffix)) >= SMALLEST_POINTS
        text = _AROUND_A_PICTURE.format(text)
    assert_legible_now(tab.open(text, ".html"))
    assert not tab.faults


def assert_legible_on_screen(page):
    """Check a page on a phone and at a desk, and leave it at its size."""
    size = page.viewport_size
    page.evaluate(_axe())
    for width, scheme in ((PHONE, "dark"), (DESK, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        faults = page.evaluate(_FAULTS, [SMALLEST_PIXELS, True]) + page.evaluate(_VIOLATIONS)
        assert not faults, f"at {width} px, {scheme}: {faults[:10]}"
    page.set_viewport_size(size)


def assert_legible_now(page):
    """Check a page as it stands, also on paper, and leave it at its width."""
    size = page.viewport_size
    assert_legible_on_screen(page)
    page.set_viewport_size({"width": PAPER, "height": 800})
    page.emulate_media(media="print")
    faults = page.evaluate(_FAULTS, [SMALLEST_POINTS * 4 / 3, False])
    page.emulate_media(media="null")
    page.set_viewport_size(size)
    assert not faults, f"on paper: {faults[:10]}"
    assert smallest_printed_type(page) >= SMALLEST_POINTS


def smallest_printed_type(page):
    """In points, as printed to A4. A browser shrinks a page that is too wide."""
    if shutil.which("pdftohtml") is None:
        absent("Poppler's pdftohtml is not on the PATH")
    margin = dict.fromkeys(("top", "right", "bottom", "left"), "14mm")
    listing = subprocess.run(
        ["pdftohtml", "-xml", "-i", "-q", "-stdout", "-zoom", str(_PDF_ZOOM), "-", "unused"],
        input=page.pdf(format="A4", margin=margin),
        capture_output=True,
        check=True,
    )
    fonts = ElementTree.fromstring(listing.stdout).iter("fontspec")
    return min(float(font.get("size")) for font in fonts) / _PDF_ZOOM


@cache
def _axe():
    if "TREEGEN_AXE" not in os.environ:
        absent("TREEGEN_AXE does not name axe-core's script")
    return Path(os.environ["TREEGEN_AXE"]).read_text(encoding="utf-8")
