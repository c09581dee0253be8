import numpy as np
import pandas as pd

from msmodels.tasks.reports.page import Gallery, Legend, Page, Plot, Section, Table, Thumbnail


def test_a_user_s_text_stays_text_in_a_page():
    text = '"><script>$\\frac$'
    plot = Plot(text)
    with plot.drawing() as figure:
        figure.subplots().set_title(text)
    blocks = [
        text,
        plot,
        Table(pd.DataFrame({text: [text]}), text),
        Gallery([[Thumbnail(np.eye(4), text)]], text),
        Legend({text: (1, 2, 3)}),
    ]
    html = Page(text, text, {text: text}, [Section(text, blocks)], text, text).html()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 18


def test_a_legend_holds_no_picture_and_a_large_picture_keeps_its_width():
    html = Page("", "", sections=[Section("", [Legend({"pore": (1, 2, 3)})])]).html()
    assert "rgb(1 2 3)" in html
    assert "<img" not in html
    assert Thumbnail(np.zeros((50, 1100)), longest_side=1400).image().size == (1100, 50)
