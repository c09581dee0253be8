# Every flow as a deployment on a work pool. `msmodels serve` does the same without one.
#
#   prefect worker start --pool msmodels --type process
#   prefect deploy --all

name: msmodels

# The worker imports the flows from the installed package, so there is no code to fetch.
pull: []

definitions:
  pooled: &pooled
    work_pool:
      name: msmodels
      job_variables:
        # A run imports Prefect before msmodels can turn its telemetry off.
        env:
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL: WARNING

deployments:
  - {<<: *pooled, name: demo-pooled, entrypoint: msmodels.flows.demo.demo}
  - {<<: *pooled, name: train-classifier-pooled, entrypoint: msmodels.flows.classifier.train_classifier}
  - {<<: *pooled, name: train-segmenter-pooled, entrypoint: msmodels.flows.segmenter.train_segmenter}
  - {<<: *pooled, name: predict-pooled, entrypoint: msmodels.flows.predict_flow.predict}
  - {<<: *pooled, name: evaluate-pooled, entrypoint: msmodels.flows.evaluate.evaluate}
  - {<<: *pooled, name: reproduce-pooled, entrypoint: msmodels.flows.reproduce.reproduce}
  - {<<: *pooled, name: combine-pooled, entrypoint: msmodels.flows.combine.combine}
  - {<<: *pooled, name: retrain-classifier-pooled, entrypoint: msmodels.flows.retrain.retrain_classifier}
  - {<<: *pooled, name: retrain-segmenter-pooled, entrypoint: msmodels.flows.retrain.retrain_segmenter}
  - {<<: *pooled, name: score-pooled, entrypoint: msmodels.flows.score.score}
