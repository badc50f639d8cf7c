"""Headless Chromium and Firefox, for files and servers on this machine only."""

import shutil
from contextlib import contextmanager
from itertools import count

from tests.support.places import absent, optional

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]


class Tab:
    """One page. `faults` collects script errors and any request for more than the opened file."""

    def __init__(self, page, folder):
        self.page, self.faults = page, []
        self._paths = (folder / str(number) for number in count())
        self._address = None
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("request", lambda request: self._note(request.url))

    def _note(self, address):
        # The browser draws its own date picker from a data address.
        if address.partition("#")[0] != self._address and not address.startswith("data:"):
            self.faults.append(address)

    def open(self, text, suffix, width=1200):
        path = next(self._paths).with_suffix(suffix)
        path.write_text(text, encoding="utf-8")
        self._address = path.as_uri()
        self.faults.clear()
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto(self._address)
        return self.page


def settle(page):
    """Wait as long as a person takes to read a question. The page ignores a tap or key that comes sooner."""
    page.wait_for_timeout(480)


@contextmanager
def chromium_tab(folder, **context):
    with chromium() as browser:
        yield Tab(browser.new_context(offline=True, locale="en-US", **context).new_page(), folder)


@contextmanager
def chromium():
    executable = shutil.which("chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("playwright is not installed")
    if executable is None:
        absent("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=[*_OFFLINE, "--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def firefox(folder):
    """A Selenium driver. Playwright drives only its own build of Firefox."""
    webdriver = optional("selenium.webdriver")
    browser, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if browser is None or driver is None:
        absent("Firefox or geckodriver is not on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    options.add_argument("-offline")
    service = webdriver.FirefoxService(driver, service_args=["--profile-root", str(folder)])
    with webdriver.Firefox(options, service) as opened:
        yield opened
