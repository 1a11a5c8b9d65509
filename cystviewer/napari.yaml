name: cystviewer
display_name: CystViewer
categories: [Annotation, IO, Image Processing]
contributions:
  commands:
    - id: cystviewer.read
      title: Open images with CystViewer
      python_name: cystviewer.ui.layer_io:get_reader
    - id: cystviewer.write
      title: Save boxes as COCO or CSV
      python_name: cystviewer.ui.layer_io:write_boxes
    - id: cystviewer.sample
      title: Synthetic sample
      python_name: cystviewer.ui.layer_io:sample
    - id: cystviewer.review
      title: Review a study
      python_name: cystviewer.ui.panels:ReviewPanel
    - id: cystviewer.run
      title: Run a model on a layer
      python_name: cystviewer.ui.layer_models:LayerModelsPanel
  readers:
    - command: cystviewer.read
      accepts_directories: true
      filename_patterns: ["*.tif", "*.tiff", "*.btf", "*.svs", "*.jpg", "*.jpeg", "*.jpe", "*.jfif", "*.png", "*.bmp",
                          "*.dcm", "*.dicom", "*.ima", "*.nii", "*.nii.gz", "*.nrrd"]
  writers:
    - command: cystviewer.write
      display_name: Boxes as COCO or CSV
      layer_types: ["shapes", "image?"]
      filename_extensions: [".json", ".csv"]
  widgets:
    - command: cystviewer.review
      display_name: Review a study
    - command: cystviewer.run
      display_name: Run a model on a layer
  sample_data:
    - command: cystviewer.sample
      key: synthetic
      display_name: Synthetic sample with its true boxes
