import base64
import io
import json
import re

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt
from PIL import Image
from prefect import flow, get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.runtime import flow_run

from msmodels.tasks.outputs.run_folder import metrics_table
from msmodels.tasks.reports.artifacts import MAX_ROWS, as_text, publish_findings, publish_table
from msmodels.tasks.reports.page import Gallery, Page, Section, Thumbnail


def test_a_name_stays_text_in_markdown():
    name = "# ![a](b.png) <script>*c*</script> `d` [e](../f) &amp; 1."
    (_, line, _) = MarkdownIt().parse(as_text(name))
    assert [(part.type, part.content) for part in line.children] == [("text", name)]


def test_a_report_s_artifact_shows_a_row_of_pictures_and_passes_over_empty_galleries(prefect_api, tmp_path):
    pair = [Thumbnail(np.zeros((8, 8)), "image"), Thumbnail(np.ones((8, 8)), "mask")]
    page = Page(
        "A", "B", sections=[Section("C", [Gallery([]), Gallery([[]]), Gallery([pair])])], advice="More"
    )
    metrics = metrics_table([{"method": "a", "metric": "overlap", "value": 0.5}])

    @flow
    def publish():
        publish_findings(page, metrics, tmp_path)
        return flow_run.id

    with get_client(sync_client=True) as client:
        found = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [publish()]}))
    shown = {artifact.key: artifact.data for artifact in found}
    assert "**What to label next.** More" in shown["publish-report"]
    (encoded,) = re.findall(r"base64,([^)]*)", shown["publish-report"])
    row = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))
    assert row[:, :300].max() < 9 < 245 < row[:, -300:].min()
    (score,) = json.loads(shown["publish-metrics"])
    assert (score["metric"], score["meaning"]) == ("IoU", "equal weights")


def test_a_long_table_of_numpy_values_is_published_under_a_valid_key(prefect_api):
    @flow(name="My Flow_2")
    def publish():
        publish_table("scores", pd.DataFrame({"value": [np.float32(0.5), np.nan] * MAX_ROWS}), "Scores")
        return flow_run.id

    with get_client(sync_client=True) as client:
        (artifact,) = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [publish()]}))
    assert artifact.key == "my-flow-2-scores"
    assert json.loads(artifact.data) == [{"value": 0.5}, {"value": None}] * (MAX_ROWS // 2)
