import pytest
from playwright.sync_api import expect, sync_playwright
from report.made_up import MadeUp, conversation
from support.needs import program

from drybench.report.paper import write_paper
from drybench.report.settings import ReportSettings
from drybench.report.site import write_report
from drybench.sandbox.workers import Workers

pytestmark = pytest.mark.external

MARKUP = "</script><script>document.title='ran'</script><img src=x>"
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    run = MadeUp(tmp_path_factory.mktemp("results")).benchmark().benchmark("many@noise=0.1+a b", 1200)
    run.play("careful", {"error": 0.1, "solved": 0.2}).play(MARKUP, {"error": 0.3, "solved": 0.9})
    run.episodes.pop(0)
    run.episode("careful", "t0", {}, status="refused", reason=MARKUP, events=conversation(MARKUP))
    run.play("careful", {"error": 0.5}, "many@noise=0.1+a b")
    results, settings = run.write(), ReportSettings(figure_formats=("png",), figure_dpi=50)
    write_paper(results, settings)
    with Workers() as workers:
        write_report(results, settings, workers)
    return run.folder / "report"


@pytest.fixture
def page(browser, report):
    """The first page. A console error, or a request for anything outside the report, fails the test."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(report.as_uri()) or faults.append(request.url))
    page.goto((report / "index.html").as_uri())
    yield page
    page.close()
    assert faults == []


def test_the_leaderboard_sorts(page):
    names = page.locator(".leaderboard:visible tbody th")
    expect(names).to_contain_text(["careful", MARKUP, "do-nothing", "Model-X"])
    page.get_by_role("button", name="Solved").click()
    expect(names).to_contain_text(["Model-X", MARKUP, "careful", "do-nothing"])
    page.get_by_role("button", name="Solved").click()
    expect(names).to_contain_text(["do-nothing", "careful", MARKUP, "Model-X"])


def test_who_is_better_follows_the_metric(page):
    expect(page.locator(".matrix tbody tr").first.locator(".better")).to_contain_text("-0.200")
    page.locator(".paired select").select_option(label="Solved")
    expect(page.locator(".matrix tbody tr").first.locator(".worse")).to_contain_text("-0.700")


def test_filtering_leads_to_an_episode_whose_markup_is_text(page):
    expect(page.locator(".grid .box")).to_have_count(24)
    page.locator("[name=outcome]").select_option("refused")
    expect(page.locator(".list tbody tr")).to_contain_text([MARKUP])
    page.locator(".grid .box").click()
    expect(page.locator(".step.reply")).to_contain_text(f"reply {MARKUP}")
    expect(page.locator(".plot .legend")).to_have_text(MARKUP)
    expect(page.locator(".plot path.trace")).to_have_count(1)
    expect(page.locator(".graph > svg .edge")).to_have_count(3)
    expect(page).to_have_title("t0 · careful")
    page.get_by_label("Replies").uncheck()
    expect(page.locator(".step.reply")).to_be_hidden()
    page.go_back()
    expect(page.locator(".grid .box")).to_have_count(1)


def test_a_large_benchmark_is_drawn_in_steps(page):
    page.get_by_role("link", name="many@noise").click()
    section = page.locator(".benchmark").last
    expect(section.locator(".box")).to_have_count(1000)
    section.locator("[name=more-tasks]").click()
    expect(section.locator(".box")).to_have_count(1200)
    section.locator("[name=task]").fill("T119")
    expect(section.locator(".box")).to_have_count(11)
