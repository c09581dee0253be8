# The manual as a site: uv run --group docs mkdocs build
site_name: msmodels
site_dir: build/site
use_directory_urls: false
hooks: [docs/site_files.py]

# A broken link or anchor fails the build, and so does a page that `nav` lacks.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # It would come from another host.
  navigation_depth: 2
  prev_next_buttons_location: none

extra_css: [docs/site.css]

markdown_extensions:
  - toc: {permalink: true}

nav:
  - Home: README.md
  - Models:
      - docs/classifying.md
      - docs/maps.md
      - docs/segmenting.md
      - docs/painting.md
      - docs/objects.md
      - docs/slides.md
      - docs/pretrained.md
  - Data:
      - docs/inputs.md
      - docs/labels.md
      - docs/masks.md
      - docs/outlines.md
      - docs/regions.md
  - Results:
      - docs/scores.md
      - docs/outputs.md
  - Running unattended:
      - docs/retraining.md
      - docs/operating.md
      - docs/api.md
  - Python:
      - docs/python.md
      - examples/README.md
      - docs/reference.md
  - Reference:
      - docs/settings.md
      - docs/methods.md
      - docs/performance.md
      - benchmarks/README.md
      - docs/model-format.md
      - docs/architecture.md
      - CHANGELOG.md
