from xml.etree import ElementTree

import causalgp as cg


def shown(page):
    """What the graph's visible parts say when pointed at."""
    return "\n".join(page.locator("#graph svg > g:visible > title").all_text_contents())


def test_the_slider_changes_the_graph(heated, visit, tmp_path):
    page = visit(cg.report(heated, tmp_path / "report.html"))
    valve, slider, whole = "valve [%] → living room", page.get_by_role("slider"), shown(page)
    assert valve in whole
    slider.fill("5")
    assert valve not in shown(page)
    assert "living room [°C] → bedroom" in shown(page)
    assert page.locator("output").inner_text().startswith("2026-10-0")
    slider.press("End")
    assert valve in shown(page)
    assert page.locator("output").inner_text() == "2026-11-29 23:00"
    page.get_by_role("button", name="Whole record").click()
    assert shown(page) == whole


def test_an_arrow_opens_its_link(heated, browser, tmp_path):
    page = browser.new_page(offline=True)
    page.goto(cg.report(heated, tmp_path / "report.html").as_uri())
    link = page.locator("details.link", has_text="outdoor → bedroom")
    assert link.get_attribute("open") is None
    page.locator("#graph g:visible", has_text="outdoor [°C] → bedroom").last.click()
    link.locator(".main-svg").first.wait_for()
    assert "Step response" in link.inner_text() and "Gain, over time" in link.inner_text()
    page.close()


def test_the_slider_changes_the_heat_map(many, visit, tmp_path):
    page = visit(cg.plot.graph(many).save(tmp_path / "graph.html"))
    cell, signs = page.locator("svg > g:visible", has_text="s0 → s1,").locator("text"), []
    for key in ("Shift", "ArrowRight", "End"):
        page.get_by_role("slider").press(key)
        signs.append(cell.text_content())
    assert signs == ["±", "+", "\N{MINUS SIGN}"]


def test_column_names_stay_text(awkward, awkward_names, visit, tmp_path):
    page = visit(cg.report(awkward, tmp_path / "report.html", title=awkward_names[1]))
    assert page.title() == page.locator("h1").inner_text() == awkward_names[1]
    assert set(awkward_names) <= set(page.locator("td").all_inner_texts())
    assert "$ per unit" in page.locator(".ytitle").all_text_contents()
    assert page.locator("img, a[href=x]").count() == 0
    assert page.locator("script").count() == 2


def test_names_stay_text_inside_charts(study, awkward_names, visit, tmp_path):
    page = visit(cg.report(study, tmp_path / "report.html"))
    assert {*awkward_names, "<i>$oil$</i>"} <= set(page.locator(".main-svg text").all_text_contents())
    assert page.locator("img, i, .main-svg a").count() == 0


def test_figures_can_be_saved_from_the_page(heated, visit, tmp_path):
    row = [cg.plot.graph(heated), cg.plot.confounder(heated, "bedroom [°C]")]
    page = visit(cg.plot.arrange(row).save(tmp_path / "figures.html"))
    for kind, label in {"drawing": "living room", "chart": "°C"}.items():
        with page.expect_download() as download:
            page.locator(f"figure.{kind} .save").click()
        picture = ElementTree.parse(download.value.path()).getroot()
        assert picture.tag == "{http://www.w3.org/2000/svg}svg"
        assert label in picture.itertext()


def test_charts_are_drawn_when_reached_and_fit_a_phone(awkward, browser, tmp_path):
    page = browser.new_page(offline=True, viewport={"width": 390, "height": 700})
    page.goto(cg.report(awkward, tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="Links").click()
    page.locator(".main-svg").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.close()


def test_a_notebook_graph_keeps_its_slider(heated, visit, tmp_path):
    cell = tmp_path / "cell.html"
    cell.write_text(f"<meta charset=utf-8>{cg.plot.graph(heated)._repr_html_()}", "utf-8")
    assert cell.stat().st_size < 200_000
    frame = visit(cell).frame_locator("iframe")
    frame.get_by_role("slider").press("End")
    assert frame.locator("output").inner_text() == "2026-11-29 23:00"
