"""The check that the pages' tests rely on finds each kind of fault."""

import pytest

from tests.support.browser import chromium_tab
from tests.support.legibility import assert_legible

PAGE = '<!DOCTYPE html><html lang="en"><title>Page</title><main><h1>Page</h1>{}</main></html>'
SHRUNK = '<svg viewBox="0 0 2000 50" width="300"><text y="30" font-size="20">Shrunk</text></svg>'


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("pages")) as opened:
        yield opened


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (SHRUNK, "set in 3.0 px"),
        ('<p style="width: 500px">Wide</p>', "px wide"),
        ('<p style="width: 20px; overflow: hidden">Clipped</p>', "cut off"),
        ('<p style="color: #ccc">Faint</p>', "color-contrast"),
        ("<style>@media print { p { font-size: 7pt } }</style><p>Small print</p>", "on paper"),
        ('<div tabindex="0" style="overflow: auto"><p style="margin-left: 900px">Far</p></div>', "on paper"),
    ],
)
def test_a_fault_is_found(tab, content, fault):
    assert_legible(tab, PAGE.format("<p>Plain</p>"))
    with pytest.raises(AssertionError, match=fault):
        assert_legible(tab, PAGE.format(content))
