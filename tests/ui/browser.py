"""Headless Chromium, and Airflow's login."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

VARIABLE = "META_ADS_TEST_CHROMIUM"
WIDE = {"width": 1440, "height": 1000}
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    names = [os.environ[VARIABLE]] if os.environ.get(VARIABLE) else ["chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        raise RuntimeError(
            f"The page's tests need Chromium, and none of {names} was found. Install it (on Debian: "
            f"apt-get install chromium), or put the path of Chromium or Chrome in {VARIABLE}"
        )
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


def new_tab(browser):
    page = browser.new_context(viewport=WIDE, locale="en-US").new_page()
    page.set_default_timeout(60_000)
    return page


def with_token(browser, api, username):
    """A tab that is logged in without Airflow's own pages, which take seconds to load."""
    page = new_tab(browser)
    login = page.request.post(f"{api.url}/auth/token", data={"username": username, "password": api.password})
    page.context.add_cookies([{"name": "_token", "value": login.json()["access_token"], "url": api.url}])
    return page


def log_in(browser, url, username, password):
    """A tab in which the user has filled in Airflow's login form."""
    page = new_tab(browser)
    page.goto(f"{url}/auth/login")
    page.locator("[name=username]").fill(username)
    page.locator("[name=password]").fill(password)
    page.locator("[type=submit]").click()
    page.get_by_role("link", name="Dags", exact=True).first.wait_for()
    return page


def click_as_the_login_ends(tab, button):
    """Hold the tab's requests during the click, and let them go without the login's cookie.

    The page also sends requests by itself. If the login ended first, one of them could take the tab to the login
    form before the click.
    """
    tab.route("**/api/**", lambda _: None)
    button.click()
    tab.context.clear_cookies()
    tab.unroute_all()  # Playwright lets the held requests go when the last route is removed.
