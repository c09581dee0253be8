import json

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt
from prefect import flow, get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.runtime import flow_run

from msmodels.tasks.reports.artifacts import MAX_ROWS, as_text, publish_table


def test_a_name_stays_text_in_markdown():
    name = "# ![a](b.png) <script>*c*</script> `d` [e](../f) &amp; 1."
    (_, line, _) = MarkdownIt().parse(as_text(name))
    assert [(part.type, part.content) for part in line.children] == [("text", name)]


def test_a_long_table_of_numpy_values_is_published_under_a_valid_key(prefect_api):
    @flow(name="My Flow_2")
    def publish():
        publish_table("scores", pd.DataFrame({"value": [np.float32(0.5), np.nan] * MAX_ROWS}), "Scores")
        return flow_run.id

    with get_client(sync_client=True) as client:
        (artifact,) = client.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [publish()]}))
    assert artifact.key == "my-flow-2-scores"
    assert json.loads(artifact.data) == [{"value": 0.5}, {"value": None}] * (MAX_ROWS // 2)
