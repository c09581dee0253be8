name: msmodels
display_name: msmodels
contributions:
  commands:
    - id: msmodels.paint
      title: Paint and train a segmenter
      python_name: msmodels.napari.plugin:PaintPlugin
  widgets:
    - command: msmodels.paint
      display_name: Paint
