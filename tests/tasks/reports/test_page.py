import numpy as np
import pandas as pd

from msmodels.tasks.reports.page import Gallery, Page, Plot, Section, Table, Thumbnail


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
    ]
    html = Page(text, text, {text: text}, [Section(text, blocks)]).html()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") == 15
